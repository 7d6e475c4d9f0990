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

    /* Where to look for other functions of that name or address; NULL for nowhere. */
    const struct sb_symbol_table *table;
    uint32_t index; /* of the symbol that covers the place; 0 for an inlined function */

    /* What debug information adds. */
    const char *declared_in;  /* a source file; NULL without debug information */
    const char *closure_name; /* Rust's own, such as "{closure#1}", or NULL */
    bool is_static, is_ada;
};

/* Reads .symtab, or else .dynsym, in time linear in its size. A file with neither, or with a
 * corrupt one, gives an empty table. `elf` must outlive the table. Failure: -ENOMEM. */
int sb_symbol_table_create(Elf *elf, struct sb_symbol_table **out);
void sb_symbol_table_destroy(struct sb_symbol_table *table);

/* Finds the symbol that is known to cover the place, never one that is merely near. */
bool sb_symbol_table_find(const struct sb_symbol_table *table, struct sb_code_place place,
                          struct sb_symbol *out);

/* Lists symbol `index` and those of other functions whose identical code was folded into one with
 * its own. Returns their number, of which `capacity` are stored. */
size_t sb_symbol_table_folded(const struct sb_symbol_table *table, uint32_t index, uint32_t *out,
                              size_t capacity);

#endif
