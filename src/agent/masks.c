/* A perf clock's SIGTRAP must never be left pending: sigwait() could return it, ppoll() could fail
 * with EINTR, and it would survive exec. So blocking it is only simulated.
 *
 * The kernel also restores masks behind our back, as when a handler returns. So a simulated block
 * has a witness, the highest signal that was blocked along with it, and ends with the witness's. */
#include "agent/agent.h"

#include <errno.h>
#include <pthread.h>

#define TRAP_BIT SB_SIGNAL_BIT(SIGTRAP)

SB_WRAPS(pthread_sigmask);

void sb_agent_prepare_masks(void)
{
    (void)SB_NEXT(pthread_sigmask);
}

static uint64_t witness_of(uint64_t set)
{
    uint64_t others = set & ~(TRAP_BIT | SB_SIGNAL_BIT(SIGKILL) | SB_SIGNAL_BIT(SIGSTOP) |
                              SB_SIGNAL_BIT(32) | SB_SIGNAL_BIT(33));

    return others ? UINT64_C(1) << (63 - __builtin_clzll(others)) : TRAP_BIT;
}

void sb_agent_adopt_mask(void)
{
    uint64_t before = sb_signal_mask(SIG_UNBLOCK, SB_SIGNAL_BIT(SB_AGENT_SIGNAL));

    if (sb_agent.owns_trap && !sb_agent.perf_dropped && (before & TRAP_BIT)) {
        sb_thread.trap_witness = witness_of(before);
        sb_signal_mask(SIG_UNBLOCK, TRAP_BIT);
    }
}

uint64_t sb_trap_mask_filter(int how, uint64_t set)
{
    return sb_agent.owns_trap && !sb_agent.perf_dropped && how != SIG_UNBLOCK ? set & ~TRAP_BIT
                                                                              : set;
}

uint64_t sb_trap_mask_changed(int how, const uint64_t *set, uint64_t real_before)
{
    bool was_blocked = sb_trap_seems_blocked(real_before);
    bool names_trap = set && (*set & TRAP_BIT);

    if (names_trap)
        sb_thread.trap_witness = how == SIG_UNBLOCK ? 0 : witness_of(*set);
    else if (!was_blocked || (set && how == SIG_SETMASK))
        sb_thread.trap_witness = 0;
    else if (set && how == SIG_UNBLOCK && (*set & sb_thread.trap_witness))
        sb_thread.trap_witness = witness_of(real_before & ~*set);
    return was_blocked ? real_before | TRAP_BIT : real_before;
}

SB_EXPORT int pthread_sigmask(int how, const sigset_t *set, sigset_t *before)
{
    sigset_t filtered, real_before;
    uint64_t wanted = set ? *sb_signal_bits(set) : 0;

    if (!sb_agent.owns_trap)
        return SB_NEXT(pthread_sigmask)(how, set, before);
    sigemptyset(&filtered);
    *sb_signal_bits(&filtered) = sb_trap_mask_filter(how, wanted);
    /* A SIGTRAP that has been waiting arrives during the call, and must find itself unblocked. */
    uint64_t witness = sb_thread.trap_witness;
    if (set && how == ((wanted & TRAP_BIT) ? SIG_UNBLOCK : SIG_SETMASK))
        sb_thread.trap_witness = 0;
    int error = SB_NEXT(pthread_sigmask)(how, set ? &filtered : NULL, &real_before);
    sb_thread.trap_witness = witness;
    if (error)
        return error;
    uint64_t seen = sb_trap_mask_changed(how, set ? &wanted : NULL, *sb_signal_bits(&real_before));
    if (before)
        *sb_signal_bits(before) = seen;
    return 0;
}

SB_EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *before)
{
    int error = pthread_sigmask(how, set, before);

    if (error)
        errno = error;
    return error ? -1 : 0;
}
