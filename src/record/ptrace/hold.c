/* To a system call, a request to stop looks like a pending signal. Most calls then restart by
 * themselves, but two kinds need help:
 *  - epoll_wait, sigtimedwait, semop and calls on sockets with a timeout fail with EINTR;
 *  - a large transfer returns early, with the number of bytes moved so far. */
#include "record/ptrace/hold.h"

#include "record/ptrace/transfer.h"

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

static void run_to_edge_of_call(struct sb_hold *hold, enum sb_hold_state state)
{
    hold->state = state;
    request(PTRACE_SYSCALL, hold->tid, 0, 0);
}

/* Returns false if the transfer is complete. */
static bool start_step(struct sb_hold *hold, const struct sb_ptrace_call *whole)
{
    struct user_regs_struct registers = hold->registers;
    struct sb_transfer_step step;

    if (!sb_transfer_next_step(hold->pid, hold->tid, whole, &step))
        return false;
    sb_ptrace_cpu_call_again(&registers, &step.call);
    move_registers(PTRACE_SETREGSET, hold->tid, &registers);
    hold->step_bytes = step.size_bytes;
    run_to_edge_of_call(hold, SB_HOLD_RESUMING);
    return true;
}

/* Returns whether the thread has a transfer to finish. */
static bool mend_call(struct sb_hold *hold, const siginfo_t *report)
{
    struct sb_ptrace_call call;

    if (!sb_ptrace_cpu_get_call(&hold->registers, &call))
        return false;
    /* Even a close that fails has released its descriptor. */
    if (call.result == -EINTR && call.number != SYS_close) {
        sb_ptrace_cpu_set_result(&hold->registers, RESTART_UNLESS_HANDLED);
        move_registers(PTRACE_SETREGSET, hold->tid, &hold->registers);
        return false;
    }
    /* A call that is about to restart has its number where the result would be. */
    return report->si_status == STOP_ASKED_FOR && call.result != call.number &&
           start_step(hold, &call);
}

/* Adds a step's result to the sum. Returns whether another step has begun. */
static bool end_step(struct sb_hold *hold)
{
    struct user_regs_struct now;
    struct sb_ptrace_call whole, step;

    if (!move_registers(PTRACE_GETREGSET, hold->tid, &now) ||
        !sb_ptrace_cpu_get_call(&now, &step) || step.result <= 0)
        return false;
    sb_ptrace_cpu_get_call(&hold->registers, &whole);
    whole.result += step.result;
    sb_ptrace_cpu_set_result(&hold->registers, whole.result);
    return (uint64_t)step.result == hold->step_bytes && start_step(hold, &whole);
}

/* Returns whether the thread is still held. */
static bool advance(struct sb_hold *hold, const siginfo_t *report)
{
    bool is_at_call = report->si_status == STOP_AT_CALL;

    if (hold->state == SB_HOLD_STOPPING)
        return mend_call(hold, report);
    if (hold->state == SB_HOLD_RESUMING && is_at_call) {
        run_to_edge_of_call(hold, SB_HOLD_FINISHING);
        return true;
    }
    if (hold->state == SB_HOLD_FINISHING && end_step(hold))
        return true;
    /* The calls look like one: the first one's registers, and the sum of the results. */
    move_registers(PTRACE_SETREGSET, hold->tid, &hold->registers);
    return false;
}

void sb_hold_proceed(struct sb_hold *hold, const siginfo_t *report)
{
    if (report->si_code == CLD_TRAPPED && hold->state != SB_HOLD_FREE && advance(hold, report))
        return;
    sb_hold_release_stray(report);
    hold->state = SB_HOLD_FREE;
}

void sb_hold_hurry(const struct sb_hold *hold)
{
    if (hold->state == SB_HOLD_RESUMING || hold->state == SB_HOLD_FINISHING)
        request(PTRACE_INTERRUPT, hold->tid, 0, 0);
}
