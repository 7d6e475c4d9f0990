#include "record/ptrace/hold.h"

#include "base/clock.h"

#include <sys/ptrace.h>

enum {
    STOP_ASKED_FOR = SIGTRAP | PTRACE_EVENT_STOP << 8,
    STOP_AT_EXEC = SIGTRAP | PTRACE_EVENT_EXEC << 8,
    STOP_AT_CALL = SIGTRAP | 0x80,
};

/* Returns the signal that the stopped thread is about to get, or 0. */
static int signal_of(const siginfo_t *report)
{
    return report->si_status < NSIG ? report->si_status : 0;
}

bool sb_report_is_exec(const siginfo_t *report)
{
    return report->si_code == CLD_TRAPPED && report->si_status == STOP_AT_EXEC;
}

/* The kernel puts the thread back in any group stop by itself. A signal must be handed on. */
void sb_hold_release_stray(const siginfo_t *report)
{
    if (report->si_code == CLD_TRAPPED)
        sb_tracee_request((struct sb_tracee){ .tid = (uint32_t)report->si_pid }, PTRACE_DETACH,
                          signal_of(report));
}

static void forget(struct sb_hold *hold)
{
    *hold = (struct sb_hold){ .tracee = hold->tracee };
}

/* A seize waits for an exec, which waits until the helper has reaped the threads that it holds. So
 * reports must be served meanwhile, and this thread's own may be among them. */
int sb_hold_seize(struct sb_hold *hold)
{
    sigset_t reports;

    sigemptyset(&reports);
    sigaddset(&reports, SIGCHLD);
    hold->state = SB_HOLD_SEIZED;
    sigprocmask(SIG_UNBLOCK, &reports, NULL);
    int result =
        sb_tracee_request(hold->tracee, PTRACE_SEIZE, PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC);
    sigprocmask(SIG_BLOCK, &reports, NULL);
    if (result < 0)
        forget(hold);
    return result;
}

/* It fails for a leader that another thread's exec has replaced, of which there is no report. */
void sb_hold_interrupt(struct sb_hold *hold)
{
    hold->stop_is_asked = hold->is_disturbed = true;
    if (sb_tracee_request(hold->tracee, PTRACE_INTERRUPT, 0) < 0)
        forget(hold);
}

bool sb_hold_read(struct sb_hold *hold, const siginfo_t *report)
{
    if (report->si_code == CLD_TRAPPED && !sb_report_is_exec(report) &&
        sb_tracee_get_registers(hold->tracee, &hold->registers))
        return true;
    forget(hold);
    return false;
}

/* Whether the program itself is stopped or interrupted, as it would be without us. */
static bool is_heeded(const struct sb_hold *hold, const siginfo_t *report)
{
    if (signal_of(report))
        return !(sb_tracee_ignored_signals(hold->tracee) & sb_signal_bit(signal_of(report)));
    return report->si_status != STOP_ASKED_FOR && report->si_status != STOP_AT_CALL;
}

/* Returns whether the thread is still traced. */
static bool advance(struct sb_hold *hold, const siginfo_t *report, bool stays)
{
    bool is_at_call = report->si_status == STOP_AT_CALL;
    struct sb_mend *mend = &hold->mend;

    /* It cannot be let go here: the kernel would mark it as signalled, and so cut the call. */
    if (is_at_call && hold->state != SB_HOLD_INSIDE_CALL) {
        if (!mend->is_open)
            mend->call_began_ns = sb_now_ns();
        hold->state = SB_HOLD_INSIDE_CALL;
        return true;
    }
    if (is_heeded(hold, report)) {
        if (mend->is_open)
            sb_mend_abandon(mend, hold->tracee);
        return false;
    }
    struct sb_mend_occasion occasion = {
        .was_disturbed = hold->is_disturbed || hold->may_be_signalled || !is_at_call,
        .stays_traced = stays,
    };
    hold->state = SB_HOLD_OUTSIDE_CALL;
    hold->is_disturbed = hold->may_be_signalled = false;
    return (mend->is_open && !is_at_call) ||
           sb_mend_call(mend, hold->tracee, &hold->registers, occasion) || stays;
}

void sb_hold_proceed(struct sb_hold *hold, const siginfo_t *report, bool stays)
{
    hold->stop_is_asked = false;
    if (hold->state != SB_HOLD_FREE && advance(hold, report, stays)) {
        sb_tracee_request(hold->tracee, PTRACE_SYSCALL, signal_of(report));
        return;
    }
    sb_hold_release_stray(report);
    forget(hold);
}

bool sb_hold_needs_helper(const struct sb_hold *hold)
{
    return hold->state == SB_HOLD_OUTSIDE_CALL || hold->is_disturbed || hold->mend.has_step ||
           hold->mend.deadline_ns;
}
