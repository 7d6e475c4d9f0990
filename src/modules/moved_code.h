/* Code that a program has copied to anonymous memory or huge pages, and mapped back where it was.
 * The maps no longer name its file, but they do name that of the segments beside it. */
#ifndef SB_MODULES_MOVED_CODE_H
#define SB_MODULES_MOVED_CODE_H

#include "modules/module.h"
#include "modules/proc_maps.h"

static inline struct sb_module_identity sb_region_identity(const struct sb_procfs_mapping *region)
{
    return (struct sb_module_identity){ .path = region->path,
                                        .device = region->device,
                                        .inode = region->inode };
}

/* Finds the module whose code belongs at region `index`. Failure: -ENOENT or -ENOMEM. */
int sb_find_moved_code(struct sb_module_cache *cache, int pid, const struct sb_proc_maps *maps,
                       size_t index, struct sb_mapping *out);

/* Whether the file is a program, as opposed to a library that could be unloaded. */
bool sb_module_is_program(const struct sb_module *module);

#endif
