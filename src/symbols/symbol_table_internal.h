/* What the files that search a symbol table share. */
#ifndef SB_SYMBOLS_SYMBOL_TABLE_INTERNAL_H
#define SB_SYMBOLS_SYMBOL_TABLE_INTERNAL_H

#include "symbols/namesakes.h"

#include <string.h>

/* The code is cut into buckets of equal size, and each lists the symbols that touch it. Unlike a
 * sort, that is cheap enough to do for a handful of addresses in a huge library. */
struct sb_symbol_table {
    Elf *elf;
    const Elf64_Sym *symbols;
    size_t symbol_count;
    size_t names_section;
    bool has_local_functions;
    uint64_t low, high; /* the first and last address that any symbol covers */
    unsigned bucket_shift;
    uint32_t *bucket_starts; /* bucket N lists entries[bucket_starts[N] .. bucket_starts[N + 1]) */
    uint32_t *entries;       /* indexes into `symbols` */
    struct sb_namesakes *namesakes; /* filled on first use */
};

static inline const char *sb_symbol_name(const struct sb_symbol_table *table,
                                         const Elf64_Sym *symbol)
{
    const char *name = elf_strptr(table->elf, table->names_section, symbol->st_name);

    return name ? name : "";
}

static inline struct sb_symbol sb_symbol_table_at(const struct sb_symbol_table *table,
                                                  uint32_t index)
{
    return (struct sb_symbol){ .name = sb_symbol_name(table, &table->symbols[index]),
                               .table = table,
                               .index = index };
}

static inline size_t sb_symbol_bucket(const struct sb_symbol_table *table, uint64_t address)
{
    return (address - table->low) >> table->bucket_shift;
}

/* glibc's hidden aliases are the least public names of all. */
static inline size_t sb_name_obscurity(const char *name)
{
    return strncmp(name, "__GI_", strlen("__GI_")) == 0 ? SIZE_MAX : strspn(name, "_");
}

#endif
