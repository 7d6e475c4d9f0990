/* The function symbols of one ELF file, indexed by address. */
#ifndef SB_SYMBOLS_SYMBOL_TABLE_H
#define SB_SYMBOLS_SYMBOL_TABLE_H

#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>

struct sb_symbol_table;

/* An instruction to name. */
struct sb_code_place {
    uint64_t address;        /* a file address */
    uint64_t function_start; /* that of the FDE which covers it; 0 if there is none */
};

struct sb_symbol {
    const char *name; /* lives as long as the Elf; may end in "@VERSION" */
    bool is_stub;     /* the place is not this function but the PLT stub that leads to it */
};

/* Reads .symtab, or else .dynsym, in time linear in its size. A file with neither, or with a
 * corrupt one, gives an empty table. `elf` must outlive the table. Failure: -ENOMEM. */
int sb_symbol_table_create(Elf *elf, struct sb_symbol_table **out);
void sb_symbol_table_destroy(struct sb_symbol_table *table);

/* Finds the symbol that is known to cover the place, never one that is merely near. */
bool sb_symbol_table_find(const struct sb_symbol_table *table, struct sb_code_place place,
                          struct sb_symbol *out);

#endif
