#include "capture/signal_action.h"

#include "capture/cpu.h"

enum { FLAG_RESTORER = 0x04000000 };

int sb_signal_take(int number, sb_signal_handler *handler, struct sb_signal_action *displaced)
{
    const struct sb_signal_action action = {
        .handler = handler,
        .flags =
            SA_SIGINFO | SA_ONSTACK | SA_RESTART | (sb_cpu_signal_restorer ? FLAG_RESTORER : 0),
        .restorer = sb_cpu_signal_restorer,
        .mask = UINT64_MAX,
    };
    struct sb_signal_action current = { 0 };
    long result = SB_SYSCALL(SYS_rt_sigaction, number, NULL, &current, sizeof action.mask);

    if (result != 0 || current.handler == handler)
        return (int)result;
    /* Stored first, since the handler may need it the moment it is installed. */
    *displaced = current;
    return (int)SB_SYSCALL(SYS_rt_sigaction, number, &action, NULL, sizeof action.mask);
}

static void raise_with_default_action(int number, siginfo_t *info)
{
    const struct sb_signal_action default_action = { 0 };

    SB_SYSCALL(SYS_rt_sigaction, number, &default_action, NULL, sizeof default_action.mask);
    SB_SYSCALL(SYS_rt_tgsigqueueinfo, SB_SYSCALL(SYS_getpid), SB_SYSCALL(SYS_gettid), number, info);
}

static void do_nothing(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
}

sb_signal_handler *sb_signal_forward(const struct sb_signal_action *action, int number,
                                     siginfo_t *info, const void *context)
{
    sb_signal_handler *handler = action->handler;
    bool ignored = (uintptr_t)handler == (uintptr_t)SIG_IGN;
    /* A trap that the thread itself caused cannot be ignored. */
    bool forced = number == SIGTRAP && info->si_code > 0;

    if (!handler || (ignored && forced))
        raise_with_default_action(number, info);
    if (!handler || ignored)
        return do_nothing;
    uint64_t mask = *sb_signal_bits(&((const ucontext_t *)context)->uc_sigmask) | action->mask;
    sb_signal_mask(SIG_SETMASK, action->flags & SA_NODEFER ? mask : mask | SB_SIGNAL_BIT(number));
    return handler;
}

static bool needs_blocking(const struct sb_signal_action *action, int number)
{
    /* An SA_NODEFER handler may jump out without restoring the mask. */
    return (action->flags & (SA_ONSTACK | SA_NODEFER)) == SA_ONSTACK &&
           (uintptr_t)action->handler > (uintptr_t)SIG_IGN &&
           !(action->mask & SB_SIGNAL_BIT(number));
}

void sb_signal_keep_off_alternate_stacks(int number)
{
    for (int other = 1; other < _NSIG; other++) {
        struct sb_signal_action seen = { 0 }, replaced = { 0 };

        SB_SYSCALL(SYS_rt_sigaction, other, NULL, &seen, sizeof seen.mask);
        if (!needs_blocking(&seen, number))
            continue;
        seen.mask |= SB_SIGNAL_BIT(number);
        SB_SYSCALL(SYS_rt_sigaction, other, &seen, &replaced, sizeof seen.mask);
        /* Another thread has changed the action between the two calls, and its choice stands. */
        if (replaced.handler != seen.handler || replaced.flags != seen.flags)
            SB_SYSCALL(SYS_rt_sigaction, other, &replaced, NULL, sizeof seen.mask);
    }
}

uint64_t sb_signal_mask(int how, uint64_t mask)
{
    uint64_t before = 0;

    SB_SYSCALL(SYS_rt_sigprocmask, how, &mask, &before, sizeof mask);
    return before;
}
