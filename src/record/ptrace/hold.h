/* Holds one thread for the moment of a sample, and lets it go as if nothing had happened.
 *
 * A thread is traced only while it is held. A traced thread is woken by signals that it ignores,
 * stops at every other one, loses the rights of a setuid program and shuts out debuggers. */
#ifndef SB_RECORD_PTRACE_HOLD_H
#define SB_RECORD_PTRACE_HOLD_H

#include "record/ptrace/cpu.h"

#include <signal.h>

enum sb_hold_state {
    SB_HOLD_FREE,
    SB_HOLD_STOPPING,  /* asked to stop */
    SB_HOLD_RESUMING,  /* about to transfer the rest of what a cut call should have */
    SB_HOLD_FINISHING, /* in that transfer */
};

struct sb_hold {
    int pid;
    uint32_t tid;
    enum sb_hold_state state;
    struct user_regs_struct registers; /* at the stop, but with the sum of a transfer's results */
    uint64_t step_bytes;               /* asked for by the call that is under way */
};

/* Asks a free thread to stop; waitid() then reports it. Failure: the negative errno of ptrace. */
int sb_hold_begin(struct sb_hold *hold);

/* Returns whether the report is the awaited stop, and if so fills in `registers`. The thread stands
 * still until sb_hold_proceed(). */
bool sb_hold_read(struct sb_hold *hold, const siginfo_t *report);

/* Call it for each report of waitid(), after sb_hold_read(). The thread is free afterwards, unless
 * it has a transfer to finish. */
void sb_hold_proceed(struct sb_hold *hold, const siginfo_t *report);

/* Makes a transfer that is being finished end with what it has. */
void sb_hold_hurry(const struct sb_hold *hold);

/* Lets go of a reported thread that has no hold: exec gives a thread its leader's id. */
void sb_hold_release_stray(const siginfo_t *report);

#endif
