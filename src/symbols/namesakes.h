/* Finds the least that tells a function from the others of its name in one symbol table. That
 * depends on the binary alone, so every profile of it, and of its later builds, agrees. */
#ifndef SB_SYMBOLS_NAMESAKES_H
#define SB_SYMBOLS_NAMESAKES_H

#include "symbols/demangle.h"
#include "symbols/symbol_table.h"

struct sb_namesakes;

/* Returns NULL if memory runs out. */
struct sb_namesakes *sb_namesakes_create(void);
void sb_namesakes_destroy(struct sb_namesakes *namesakes);

struct sb_distinction {
    enum sb_mangling mangling;
    bool needs_parameters, needs_hash;
    const char *file; /* without its folder; NULL if it is not needed */
    uint32_t ordinal; /* from 1, by address, where nothing else differs; else 0 */
};

/* Finds nothing to add if the symbol has no table, or if memory runs out. */
struct sb_distinction sb_symbol_distinction(const struct sb_symbol *symbol,
                                            enum sb_demangle_stack stack);

#endif
