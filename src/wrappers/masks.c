/* A perf clock's SIGTRAP must never be left pending: sigwait() could return it, ppoll() could fail
 * with EINTR, and it would survive exec. So a thread that is about to block it moves to the
 * reserved signal first. The calls themselves are passed on unchanged. */
#include "capture/program_signals.h"
#include "wrappers/wrappers.h"

#include <pthread.h>

void sb_check_blocked(uint64_t signals)
{
    if ((signals & SB_SIGNAL_BIT(SIGTRAP)) && !sb_host.is_retired)
        sb_captures_give_up_trap((uint32_t)SB_SYSCALL(SYS_gettid));
}

static void check_set(int how, const sigset_t *set)
{
    if (set && how != SIG_UNBLOCK && sb_program_signal_is_held(SIGTRAP))
        sb_check_blocked(*sb_signal_bits(set));
}

#define WRAP_MASK_CALL(function)                                           \
    SB_WRAPS(function);                                                    \
    SB_EXPORT int function(int how, const sigset_t *set, sigset_t *before) \
    {                                                                      \
        check_set(how, set);                                               \
        return SB_NEXT(function)(how, set, before);                        \
    }

WRAP_MASK_CALL(sigprocmask)
WRAP_MASK_CALL(pthread_sigmask)

void sb_prepare_masks(void)
{
    (void)SB_NEXT(sigprocmask);
    (void)SB_NEXT(pthread_sigmask);
}

#ifdef __GLIBC__
/* A context brings its own mask. */
SB_WRAPS(setcontext);
SB_EXPORT int setcontext(const ucontext_t *to)
{
    check_set(SIG_SETMASK, &to->uc_sigmask);
    return SB_NEXT(setcontext)(to);
}

SB_WRAPS(swapcontext);
SB_EXPORT int swapcontext(ucontext_t *from, const ucontext_t *to)
{
    check_set(SIG_SETMASK, &to->uc_sigmask);
    return SB_NEXT(swapcontext)(from, to);
}
#endif
