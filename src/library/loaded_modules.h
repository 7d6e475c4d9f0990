/* Asks the loader for this process's modules, where no wrapper announces each change. */
#ifndef SB_LIBRARY_LOADED_MODULES_H
#define SB_LIBRARY_LOADED_MODULES_H
#include "base/array.h"

#include <stdbool.h>
#include <stdint.h>

/* A zeroed one has seen nothing; free `entries.items`. */
struct sb_loaded_modules {
    SB_ARRAY(unsigned char) entries; /* as in capture/protocol.h */
    uint32_t epoch;
    /* So many of the first were in their places all the time between the latest two looks. */
    uint32_t certain_count;
    bool has_unloaded;
    bool keeps_unloaded; /* the entries are still those of the look before */
    uint64_t looked_ns;
};

/* Returns whether the entries or their certain count have changed, or -ENOMEM. If it is
 * `for_samples` since the previous look, a module that went with none in its place stays once. */
int sb_loaded_modules_look(struct sb_loaded_modules *modules, bool for_samples);

/* For good, in a forked child: a thread that the parent had may have held the loader's lock. */
void sb_loaded_modules_avoid_loader(void);

#endif
