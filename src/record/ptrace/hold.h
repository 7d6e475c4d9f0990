/* Traces one thread for as short a time as possible, and lets it go as if nothing had happened.
 *
 * A traced thread is woken by signals that it ignores, stops at every other one, loses the rights
 * of a setuid program and shuts out debuggers. */
#ifndef SB_RECORD_PTRACE_HOLD_H
#define SB_RECORD_PTRACE_HOLD_H

#include "record/ptrace/mend.h"

#include <signal.h>

enum sb_hold_state {
    SB_HOLD_FREE,
    SB_HOLD_SEIZED,       /* it stops for signals, but has not stopped yet */
    SB_HOLD_OUTSIDE_CALL, /* in these two it stops at both ends of each system call as well */
    SB_HOLD_INSIDE_CALL,
};

struct sb_hold {
    struct sb_tracee tracee;
    enum sb_hold_state state;
    bool stop_is_asked;
    bool is_disturbed;     /* a request to stop has cut its present call, if that can be cut */
    bool may_be_signalled; /* an ignored signal may have done so */
    struct user_regs_struct registers; /* at the latest stop */
    struct sb_mend mend;
};

/* Traces a free thread without waking it. Failure: the negative errno of ptrace.
 * Requires: SIGCHLD is blocked, and its handler serves the reports of waitid(). */
int sb_hold_seize(struct sb_hold *hold);

/* Asks a traced thread to stop; waitid() then reports it. */
void sb_hold_interrupt(struct sb_hold *hold);

/* Returns whether the report is of a stop, and if so fills in `registers`. The thread stands still
 * until sb_hold_proceed(). */
bool sb_hold_read(struct sb_hold *hold, const siginfo_t *report);

/* Call it for each report of waitid(), after sb_hold_read(). The thread is free afterwards, unless
 * it `stays` or is in the midst of a call. */
void sb_hold_proceed(struct sb_hold *hold, const siginfo_t *report, bool stays);

/* Whether the thread would come to harm if the helper ended now. */
bool sb_hold_needs_helper(const struct sb_hold *hold);

bool sb_report_is_exec(const siginfo_t *report);

/* Lets go of a reported thread that has no hold: exec gives a thread its leader's id. */
void sb_hold_release_stray(const siginfo_t *report);

#endif
