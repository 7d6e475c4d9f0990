/* Files of /proc. A `pid` of 0 is this process; a `tid` of 0 picks the process's own folder.
 * Failures are a negative errno and leave no sentence: -ESRCH means that the task is gone.
 * Context: never a signal handler. */
#ifndef SB_BASE_PROCFS_H
#define SB_BASE_PROCFS_H

#include "base/array.h"

#include <stdbool.h>
#include <stdint.h>

typedef SB_ARRAY(uint32_t) sb_id_list;

/* Returns a read-only, close-on-exec descriptor. */
int sb_procfs_open(int pid, uint32_t tid, const char *name);

/* Reads the start of a file into `text`, NUL-terminated and without its final newline. */
int sb_procfs_read(int pid, uint32_t tid, const char *name, char *text, size_t size);

/* The same from a descriptor, which may be used again for the file's later contents. */
int sb_procfs_reread(int descriptor, char *text, size_t size);

/* Replaces the contents of `out` with the ids of the process's threads, in ascending order. */
int sb_procfs_list_threads(int pid, sb_id_list *out);

/* Returns the number of threads, at a cost that does not grow with it. */
int sb_procfs_count_threads(int pid);

struct sb_procfs_mapping {
    uint64_t start, end, file_offset;
    uint64_t device, inode;
    bool writable, executable;
    const char *path; /* empty for anonymous memory */
};

/* Calls `visit` for each mapping in ascending order, until it returns other than 0.
 * Returns that value. */
int sb_procfs_visit_mappings(int pid, uint32_t tid,
                             int (*visit)(const struct sb_procfs_mapping *mapping, void *context),
                             void *context);

#endif
