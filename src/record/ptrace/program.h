/* Tells the recorder which program a process runs and what code it has mapped. Ptrace reports
 * neither of a thread that is seldom traced, so the helper looks for changes in /proc. */
#ifndef SB_RECORD_PTRACE_PROGRAM_H
#define SB_RECORD_PTRACE_PROGRAM_H

#include "record/ptrace/helper.h"

struct sb_code_mapping {
    uint64_t start, end, inode;
};

typedef SB_ARRAY(struct sb_code_mapping) sb_code_mappings;

/* What the recorder has been told. Zeroed, it knows nothing. */
struct sb_told_program {
    uint64_t code_start, code_end, stack_start;
    sb_code_mappings mappings;
    uint64_t next_check_ns; /* keeps the reading of mappings to a small share of the time */
};

/* Writes an event to the ring, with the stack or path that it points to. False if it is full. */
bool sb_helper_tell(const struct sb_ring *ring, const struct sb_feed_event *event);

bool sb_told_program_matches(const struct sb_told_program *program,
                             const struct sb_procfs_stat *stat);

bool sb_told_program_covers(const struct sb_told_program *program, uint64_t runtime_address);

/* Tells of an exec, if there was one, and of new mappings. `stat` is that of thread `tid`.
 * `ring` is NULL if the recorder finds out for itself. Returns whether the recorder now knows them
 * all. */
bool sb_told_program_update(struct sb_told_program *program, const struct sb_ring *ring, int pid,
                            uint32_t tid, const struct sb_procfs_stat *stat);

#endif
