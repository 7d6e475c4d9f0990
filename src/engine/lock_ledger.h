/* Joins the charges for a process's locks with its stacks, which come apart and in any order, and
 * makes samples of them. Context: the pipeline's jobs. */
#ifndef SB_ENGINE_LOCK_LEDGER_H
#define SB_ENGINE_LOCK_LEDGER_H

#include "capture/lock_link.h"
#include "engine/pipeline.h"

/* An open wait, as the reader has found it on the board. */
struct sb_found_wait {
    struct sb_open_wait open;
    uint32_t tid;
    uint32_t holder; /* a thread, or 0 */
};

/* Runs, at once, the jobs by which the ledger adds its samples. */
typedef int sb_job_runner(const struct sb_job *job);

/* Returns the place for the stack of a job whose subject is SB_SUBJECT_LOCK_STACK, or NULL if
 * memory is short. Call the second function once the stack is there. */
struct sb_kept_stack *sb_lock_ledger_make_room(const struct sb_job *job, sb_job_runner *run);
int sb_lock_ledger_note_stack(const struct sb_job *job);

/* Runs a job of kind SB_JOB_LOCK_CHARGES or SB_JOB_OPEN_WAITS. */
int sb_lock_ledger_run(const struct sb_job *job, sb_job_runner *run);

/* Call when the process's modules have changed. The ledger may be NULL in both. */
void sb_lock_ledger_follow_modules(struct sb_lock_ledger *ledger,
                                   const struct sb_address_space *space);
void sb_lock_ledger_destroy(struct sb_lock_ledger *ledger);

#endif
