/* Files of /proc. A `pid` of 0 is this process; a `tid` of 0 picks the process's own folder.
 * Failures are a negative errno and leave no sentence: -ESRCH means that the task is gone.
 * Context: never a signal handler. */
#ifndef SB_BASE_PROCFS_H
#define SB_BASE_PROCFS_H

#include "base/array.h"

#include <stdbool.h>
#include <stdint.h>

typedef SB_ARRAY(uint32_t) sb_id_list;

/* Orders two ids, for qsort() and bsearch(). */
int sb_compare_ids(const void *left, const void *right);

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

/* Finds the line "KEY:" of a file such as status or fdinfo/N, and parses the number after it.
 * Failure: also -ENODATA, if there is no such line. */
int sb_procfs_read_number(int pid, uint32_t tid, const char *name, const char *key, int base,
                          uint64_t *out);

struct sb_procfs_stat {
    char name[16];
    char state; /* R, S, D, T (stopped), t (stopped by a tracer), Z... */
    int parent_pid;
    bool is_kernel_thread;
    uint64_t children_cpu_ns; /* of those that the process has waited for */
    uint64_t birth_ns;        /* CLOCK_BOOTTIME, rounded down to a hundredth of a second */
    uint64_t code_start, code_end, stack_start; /* of the program; hidden from other users */
};

int sb_procfs_read_stat(int pid, uint32_t tid, struct sb_procfs_stat *out);

/* Replaces the contents of `out` with the processes that the thread has started. */
int sb_procfs_list_children(int pid, uint32_t tid, sb_id_list *out);

/* Adds to `out` the processes that any thread of the process has started. */
void sb_procfs_append_children(int pid, sb_id_list *out);

struct sb_procfs_mapping {
    uint64_t start, end, file_offset;
    uint64_t device, inode;
    bool writable, executable, is_shared;
    const char *path; /* empty for anonymous memory */
};

/* Calls `visit` for each mapping in ascending order, until it returns other than 0.
 * Returns that value. */
int sb_procfs_visit_mappings(int pid, uint32_t tid,
                             int (*visit)(const struct sb_procfs_mapping *mapping, void *context),
                             void *context);

#endif
