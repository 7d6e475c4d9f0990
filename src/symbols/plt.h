/* Finds where a stub of the procedure linkage table leads, by decoding its jump. That holds for
 * every linker's layout, which counting entries does not. */
#ifndef SB_SYMBOLS_PLT_H
#define SB_SYMBOLS_PLT_H

#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>

struct sb_plt_target {
    const char *symbol; /* lives as long as the Elf; NULL if the stub leads to an IFUNC */
    uint64_t resolver;  /* the file address of that IFUNC */
};

/* Returns false unless `address` is in a stub. Files of either CPU are understood. */
bool sb_plt_find_target(Elf *elf, uint64_t address, struct sb_plt_target *out);

#endif
