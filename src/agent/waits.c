/* The ways in which a program could come to see a perf clock's SIGTRAP that is pending, because it
 * was blocked past the wrappers of masks.c. */
#include "agent/agent.h"

#include <errno.h>
#include <sys/signalfd.h>

SB_WRAPS(sigtimedwait);
SB_WRAPS(signalfd);

static bool holds_trap(const sigset_t *set)
{
    return sb_agent.owns_trap && (*sb_signal_bits(set) & SB_SIGNAL_BIT(SIGTRAP));
}

/* A perf signal is returned at once if at all, so the timeout need not be shortened. */
SB_EXPORT int sigtimedwait(const sigset_t *set, siginfo_t *out, const struct timespec *timeout)
{
    siginfo_t info;
    int number;

    if (!holds_trap(set))
        return SB_NEXT(sigtimedwait)(set, out, timeout);
    do
        number = SB_NEXT(sigtimedwait)(set, &info, timeout);
    while (number > 0 && sb_is_perf_trap(&info));
    if (number > 0 && out)
        *out = info;
    return number;
}

SB_EXPORT int sigwaitinfo(const sigset_t *set, siginfo_t *out)
{
    return sigtimedwait(set, out, NULL);
}

SB_WRAPS(sigwait);
SB_EXPORT int sigwait(const sigset_t *set, int *out)
{
    int number;

    if (!holds_trap(set))
        return SB_NEXT(sigwait)(set, out);
    do
        number = sigtimedwait(set, NULL, NULL);
    while (number < 0 && errno == EINTR);
    if (number < 0)
        return errno;
    *out = number;
    return 0;
}

SB_EXPORT int signalfd(int descriptor, const sigset_t *set, int flags)
{
    if (holds_trap(set))
        sb_agent_drop_perf();
    return SB_NEXT(signalfd)(descriptor, set, flags);
}

#ifdef __GLIBC__
/* A context brings its own mask. */
SB_WRAPS(setcontext);
SB_EXPORT int setcontext(const ucontext_t *to)
{
    if (holds_trap(&to->uc_sigmask))
        sb_agent_drop_perf();
    return SB_NEXT(setcontext)(to);
}

SB_WRAPS(swapcontext);
SB_EXPORT int swapcontext(ucontext_t *from, const ucontext_t *to)
{
    if (holds_trap(&to->uc_sigmask))
        sb_agent_drop_perf();
    return SB_NEXT(swapcontext)(from, to);
}
#endif
