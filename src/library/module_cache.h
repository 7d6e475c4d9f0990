/* The public module cache: an address space of this process. A public module is an sb_module. */
#ifndef SB_LIBRARY_MODULE_CACHE_H
#define SB_LIBRARY_MODULE_CACHE_H

#include "library/loaded_modules.h"
#include "modules/module.h"

#include <stackbeat/modules.h>

struct stackbeat_module_cache {
    struct sb_address_space *space;
    /* Only in a cache that the user made. A profiler's shows the time of the sample in hand. */
    struct sb_loaded_modules *loaded;
};

static inline struct sb_module *sb_module_from_public(const struct stackbeat_module *module)
{
    return (struct sb_module *)module;
}

static inline const struct stackbeat_module *sb_module_to_public(const struct sb_module *module)
{
    return (const struct stackbeat_module *)module;
}

#endif
