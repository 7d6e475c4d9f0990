/* A copy of /proc/PID/maps. */
#ifndef SB_MODULES_PROC_MAPS_H
#define SB_MODULES_PROC_MAPS_H

#include "base/procfs.h"

#include <errno.h>

/* The regions that map a file or the vDSO, and the other executable ones, by address. The latter
 * have an empty path, and no path ends in " (deleted)". */
struct sb_proc_maps {
    SB_ARRAY(struct sb_procfs_mapping) regions;
};

/* `pid` 0 is this process. */
int sb_proc_maps_init(struct sb_proc_maps *maps, int pid);
void sb_proc_maps_deinit(struct sb_proc_maps *maps);

/* Finds only a region that has a path. */
const struct sb_procfs_mapping *sb_proc_maps_find(const struct sb_proc_maps *maps,
                                                  uint64_t address);

/* Writes "/proc/PID/" and the rest to a buffer of PATH_MAX bytes, and returns that buffer. */
const char *sb_proc_path(char *out, int pid, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

static inline bool sb_is_out_of_descriptors(int error)
{
    return error == -EMFILE || error == -ENFILE;
}

/* Shared anonymous memory has a name in the maps. It holds generated code unless it is ELF. */
bool sb_path_is_anonymous(const char *path);

/* Cuts off the mark that the kernel puts after the path of a deleted file. */
void sb_path_strip_deleted(char *path);

#endif
