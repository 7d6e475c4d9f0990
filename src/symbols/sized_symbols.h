/* The variables and functions of a module whose symbols state their extent. It is a copy, which
 * keeps no file open. */
#ifndef SB_SYMBOLS_SIZED_SYMBOLS_H
#define SB_SYMBOLS_SIZED_SYMBOLS_H

#include "base/array.h"
#include "modules/module.h"

struct sb_sized_symbol {
    uint64_t address, size_bytes; /* a file address */
    uint32_t name;                /* an offset in `names` */
};

struct sb_sized_symbols {
    SB_ARRAY(struct sb_sized_symbol) list; /* by address */
    char *names;
    uint64_t limit; /* the file address at which the module's last segment ends */
};

/* A module without contents gives none. Release with the next function, even after a failure. */
int sb_sized_symbols_init(struct sb_sized_symbols *symbols, struct sb_module *module);
void sb_sized_symbols_deinit(struct sb_sized_symbols *symbols);

/* Returns the name of the symbol that covers the address, or NULL. */
const char *sb_sized_symbols_find(const struct sb_sized_symbols *symbols, uint64_t file_address,
                                  uint64_t *out_offset);

#endif
