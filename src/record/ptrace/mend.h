/* Finishes a system call that was cut short, so that the program sees one whole call.
 *
 * To a call, a request to stop looks like a pending signal, and so does a signal that the program
 * ignores if the thread it is sent to is traced. Most calls then restart by themselves. The others
 * fail with EINTR, and are made again, or return part of their work, and get steps for the rest. */
#ifndef SB_RECORD_PTRACE_MEND_H
#define SB_RECORD_PTRACE_MEND_H

#include "record/ptrace/step.h"

/* Zeroed, it is idle. */
struct sb_mend {
    uint64_t call_began_ns;  /* set by the user: never before the true time, and 0 if unknown */
    uint64_t deadline_ns;    /* when the user must interrupt the call, or 0 */
    bool is_open;            /* the thread is on its way into a call of ours, or in it */
    bool has_step;           /* that call is not simply the program's own again */
    unsigned blind_restarts; /* of a timeout whose length is unknown */
    bool redoes_work; /* the call, such as fallocate, would never end if it were cut again and again
                       */

    /* The rest is private. */
    struct user_regs_struct registers; /* the program's, with the result so far */
    struct sb_call_step step;
};

struct sb_mend_occasion {
    bool was_disturbed; /* by a request to stop or an ignored signal, as far as is known */
    bool stays_traced;  /* whatever becomes of this call */
};

/* Call it when a thread stops on its way out of a call, or outside any. Returns true if the thread
 * has been sent back into the call, and must stay traced until it comes out again. */
bool sb_mend_call(struct sb_mend *mend, struct sb_tracee tracee,
                  const struct user_regs_struct *registers, struct sb_mend_occasion occasion);

/* Leaves the call as it was cut. For a thread that meets a real signal on its way back in. */
void sb_mend_abandon(struct sb_mend *mend, struct sb_tracee tracee);

#endif
