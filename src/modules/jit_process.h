/* Finds and follows the perf map and the jitdump file of one process. */
#ifndef SB_MODULES_JIT_PROCESS_H
#define SB_MODULES_JIT_PROCESS_H

#include "modules/jit_file.h"

#include <sys/types.h>

struct sb_jit_source {
    struct sb_jit_file file;
    char *path;     /* NULL until it is found */
    int descriptor; /* -1 while it is closed */
    bool warned;
};

struct sb_jit_process {
    uint32_t pid;         /* 0 for this one */
    uint32_t inner_pid;   /* in its own namespace, which names its files */
    uint32_t forked_from; /* the parent whose code it shares, or 0 */
    uid_t user;
    bool has_own_tmp;
    uint64_t start_ns; /* older files are those of another process that had its pid */
    uint64_t updated_ns, dump_sought_ns;
    uint64_t ended_ns; /* when it was found to have gone; else 0 */
    struct sb_jit_source sources[SB_JIT_FORMAT_COUNT];
};

/* If the process has already gone, it is taken to have started at `earliest_start_ns`, as our user
 * and in our namespaces. */
void sb_jit_process_init(struct sb_jit_process *process, uint32_t pid, uint64_t earliest_start_ns);
void sb_jit_process_deinit(struct sb_jit_process *process);

/* Reads what is new. Unless `thorough`, it seldom repeats the costly search for a jitdump file. */
void sb_jit_process_update(struct sb_jit_process *process, bool thorough);

struct sb_jit_match sb_jit_process_find(const struct sb_jit_process *process, uint64_t address,
                                        uint64_t time_ns);

#endif
