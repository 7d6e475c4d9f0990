/* To a system call, a request to stop looks like a pending signal. Most calls then restart by
 * themselves, but two kinds need help:
 *  - epoll_wait, sigtimedwait, semop and calls on sockets with a timeout fail with EINTR;
 *  - a large transfer returns early, with the number of bytes moved so far. */
#include "record/outside/ptrace_hold.h"

#include "record/outside/ptrace_transfer.h"

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    /* The kernel's ERESTARTNOHAND: make the call again, or fail with EINTR if a handler runs. */
    RESTART_UNLESS_HANDLED = -514,
    STOP_ASKED_FOR = SIGTRAP | PTRACE_EVENT_STOP << 8,
    STOP_AT_CALL = SIGTRAP | 0x80,
};

static int request(int what, uint32_t tid, long address, long data)
{
    return syscall(SYS_ptrace, what, tid, address, data) < 0 ? -errno : 0;
}

/* Fails for a 32-bit program, whose registers are smaller. */
static bool move_registers(int what, uint32_t tid, struct user_regs_struct *registers)
{
    struct iovec vector = { registers, sizeof *registers };

    return request(what, tid, NT_PRSTATUS, (long)&vector) == 0 &&
           vector.iov_len == sizeof *registers;
}

static void set_call(const struct sb_hold *hold, const struct sb_ptrace_call *call)
{
    struct user_regs_struct registers = hold->registers;

    sb_ptrace_cpu_set_call(&registers, call);
    move_registers(PTRACE_SETREGSET, hold->tid, &registers);
}

/* The kernel puts the thread back in any group stop by itself. A signal must be handed on. */
void sb_hold_release_stray(const siginfo_t *report)
{
    bool has_signal = report->si_status < NSIG;

    if (report->si_code == CLD_TRAPPED)
        request(PTRACE_DETACH, (uint32_t)report->si_pid, 0, has_signal ? report->si_status : 0);
}

int sb_hold_begin(struct sb_hold *hold)
{
    /* The caller may serve reports from a signal handler, during either request. */
    hold->state = SB_HOLD_STOPPING;
    int result = request(PTRACE_SEIZE, hold->tid, 0, PTRACE_O_TRACESYSGOOD);
    if (result < 0)
        hold->state = SB_HOLD_FREE;
    else
        request(PTRACE_INTERRUPT, hold->tid, 0, 0);
    return result;
}

bool sb_hold_read(struct sb_hold *hold, const siginfo_t *report)
{
    if (hold->state != SB_HOLD_STOPPING || report->si_code != CLD_TRAPPED)
        return false;
    if (move_registers(PTRACE_GETREGSET, hold->tid, &hold->registers))
        return true;
    hold->state = SB_HOLD_FREE;
    return false;
}

/* Returns whether the thread has a transfer to finish. */
static bool mend_call(const struct sb_hold *hold, const siginfo_t *report)
{
    struct sb_ptrace_call call;

    if (!sb_ptrace_cpu_get_call(&hold->registers, &call))
        return false;
    /* Even a close that fails has released its descriptor. */
    bool failed = call.result == -EINTR && call.number != SYS_close;
    bool cut = report->si_status == STOP_ASKED_FOR &&
               sb_transfer_skip_done_part(hold->pid, hold->tid, &call);
    if (failed || cut) {
        call.result = RESTART_UNLESS_HANDLED;
        set_call(hold, &call);
    }
    return cut;
}

/* Makes the two calls look like one: the first one's registers, and the sum of the results. */
static void end_transfer(const struct sb_hold *hold)
{
    struct user_regs_struct now;
    struct sb_ptrace_call whole, rest;

    sb_ptrace_cpu_get_call(&hold->registers, &whole);
    if (hold->state == SB_HOLD_FINISHING && move_registers(PTRACE_GETREGSET, hold->tid, &now) &&
        sb_ptrace_cpu_get_call(&now, &rest) && rest.result > 0)
        whole.result += rest.result;
    set_call(hold, &whole);
}

static void run_to_edge_of_call(struct sb_hold *hold, enum sb_hold_state state)
{
    hold->state = state;
    request(PTRACE_SYSCALL, hold->tid, 0, 0);
}

void sb_hold_proceed(struct sb_hold *hold, const siginfo_t *report)
{
    if (report->si_code == CLD_TRAPPED) {
        if (hold->state == SB_HOLD_STOPPING && mend_call(hold, report)) {
            run_to_edge_of_call(hold, SB_HOLD_RESUMING);
            return;
        }
        if (hold->state == SB_HOLD_RESUMING && report->si_status == STOP_AT_CALL) {
            run_to_edge_of_call(hold, SB_HOLD_FINISHING);
            return;
        }
        if (hold->state == SB_HOLD_RESUMING || hold->state == SB_HOLD_FINISHING)
            end_transfer(hold);
    }
    sb_hold_release_stray(report);
    hold->state = SB_HOLD_FREE;
}

void sb_hold_hurry(const struct sb_hold *hold)
{
    if (hold->state == SB_HOLD_FINISHING)
        request(PTRACE_INTERRUPT, hold->tid, 0, 0);
}
