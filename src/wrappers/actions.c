/* The program's signal actions. It reads back what it set, whatever the kernel has instead. */
#include "capture/program_signals.h"
#include "wrappers/wrappers.h"

typedef void simple_handler(int number);

SB_WRAPS(sigaction);

static atomic_bool was_set_early;

bool sb_action_was_set_early(void)
{
    return was_set_early;
}

/* Returns what sb_program_action_reveal() needs. */
static struct sb_signal_action install(int number, struct sb_signal_action *action)
{
    if (action && sb_host_is_own_process() &&
        (number == SIGTRAP || (action->mask & SB_SIGNAL_BIT(SIGTRAP))))
        sb_captures_give_up_trap(0);
    return sb_program_action_install(number, action);
}

long sb_change_action(int number, const struct sb_signal_action *action,
                      struct sb_signal_action *before)
{
    struct sb_signal_action given = action ? *action : (struct sb_signal_action){ 0 };
    const struct sb_signal_action kept = install(number, action ? &given : NULL);
    long result = sb_next_syscall(SYS_rt_sigaction, number, action ? (long)&given : 0, (long)before,
                                  sizeof given.mask, 0, 0);

    if (result == 0)
        sb_program_action_reveal(&kept, before);
    return result;
}

static struct sb_signal_action from_libc(const struct sigaction *action)
{
    return (struct sb_signal_action){ action->sa_sigaction, (unsigned)action->sa_flags, NULL,
                                      *sb_signal_bits(&action->sa_mask) };
}

/* libc adds a flag of its own to each action that it sets, and reports it too. */
static void to_libc(const struct sb_signal_action *action, struct sigaction *out)
{
    out->sa_sigaction = action->handler;
    out->sa_flags = (int)action->flags | (action->handler ? out->sa_flags & SB_FLAG_RESTORER : 0);
    *sb_signal_bits(&out->sa_mask) =
        action->mask & ~(SB_SIGNAL_BIT(SIGKILL) | SB_SIGNAL_BIT(SIGSTOP));
}

static bool is_programs_to_set(int number)
{
    if (!sb_host.pid)
        was_set_early = true;
    return sb_host.pid && number > 0 && number < _NSIG && number != SB_AGENT_SIGNAL &&
           number != SB_LIBRARY_SIGNAL;
}

SB_EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *before)
{
    struct sb_signal_action changed;
    struct sigaction given;

    if (!is_programs_to_set(number))
        return SB_NEXT(sigaction)(number, action, before);
    if (action) {
        given = *action;
        changed = from_libc(action);
    }
    const struct sb_signal_action kept = install(number, action ? &changed : NULL);
    if (action && changed.handler != action->sa_sigaction)
        to_libc(&changed, &given);
    if (SB_NEXT(sigaction)(number, action ? &given : NULL, before) != 0)
        return -1;
    if (before) {
        changed = from_libc(before);
        sb_program_action_reveal(&kept, &changed);
        if (changed.handler != before->sa_sigaction)
            to_libc(&changed, before);
    }
    return 0;
}

/* The older calls reach sigaction() inside libc, where it cannot be wrapped. */
static simple_handler *set_handler(simple_handler *(*next)(int, simple_handler *), int number,
                                   simple_handler *handler, int flags)
{
    struct sigaction action = { .sa_handler = handler, .sa_flags = flags }, before;

    if (!is_programs_to_set(number) || handler == SIG_ERR)
        return next(number, handler);
    if ((number == SIGTRAP || sb_program_signal_is_held(number)) && handler != SIG_HOLD)
        return sigaction(number, &action, &before) == 0 ? before.sa_handler : SIG_ERR;

    const struct sb_signal_action kept = install(number, NULL);
    struct sb_signal_action seen = { .handler = (void *)next(number, handler) };

    if (sb_is_cpu_timer_signal(number))
        sb_program_action_adopt(number);
    sb_program_action_reveal(&kept, &seen);
    return (void *)seen.handler;
}

#define WRAP_HANDLER_CALL(function, flags)                                    \
    SB_WRAPS(function);                                                       \
    SB_EXPORT simple_handler *function(int number, simple_handler *handler)   \
    {                                                                         \
        return set_handler(SB_NEXT(function), number, handler, (int)(flags)); \
    }

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

WRAP_HANDLER_CALL(signal, SA_RESTART)
WRAP_HANDLER_CALL(sigset, 0)
#ifdef __GLIBC__
/* What signal() becomes in strict ISO C. */
WRAP_HANDLER_CALL(__sysv_signal, SA_RESETHAND | SA_NODEFER)
SB_EXPORT __typeof__(signal) sysv_signal __attribute__((alias("__sysv_signal")));
SB_EXPORT simple_handler *bsd_signal(int, simple_handler *) __THROW
    __attribute__((alias("signal")));
#endif

void sb_prepare_actions(void)
{
    (void)SB_NEXT(sigaction);
    (void)SB_NEXT(signal);
}
