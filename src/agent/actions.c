/* The program's signal actions. It may set what it likes for SIGTRAP, which the agent then
 * forwards, and its SA_ONSTACK handlers are entered through the agent. It reads back what it set.
 */
#include "agent/agent.h"
#include "capture/cpu.h"

#define TRAP_BIT SB_SIGNAL_BIT(SIGTRAP)

typedef void simple_handler(int number);

/* The signals whose handlers the program believes run with SIGTRAP blocked. */
static _Atomic uint64_t blocking_trap;

SB_WRAPS(sigaction);

static bool is_function(sb_signal_handler *handler)
{
    return (uintptr_t)handler != (uintptr_t)SIG_DFL && (uintptr_t)handler != (uintptr_t)SIG_IGN;
}

bool sb_agent_holds_signal(int number)
{
    return (number == SIGTRAP ? sb_agent.owns_trap
                              : number == SB_AGENT_SIGNAL && sb_agent.sampling) &&
           (sb_agent.retired || sb_agent_is_own_process());
}

void sb_agent_swap_action(int number, const struct sb_signal_action *action,
                          struct sb_signal_action *before)
{
    struct sb_signal_action old = sb_agent.program_actions[number], displaced;

    if (action)
        sb_agent.program_actions[number] = *action;
    if (action && number == SIGTRAP) {
        /* Being ignored must last through exec, and does a perf signal no harm. */
        if ((uintptr_t)action->handler == (uintptr_t)SIG_IGN)
            SB_SYSCALL(SYS_rt_sigaction, number, action, NULL, sizeof action->mask);
        else
            sb_signal_take(number, sb_agent_handle_trap, &displaced);
    }
    if (before)
        *before = old;
}

static struct sb_signal_action from_libc(const struct sigaction *action)
{
    return (struct sb_signal_action){ action->sa_sigaction, (unsigned)action->sa_flags, NULL,
                                      *sb_signal_bits(&action->sa_mask) };
}

static void to_libc(const struct sb_signal_action *action, struct sigaction *out)
{
    out->sa_sigaction = action->handler;
    out->sa_flags = (int)action->flags;
    sigemptyset(&out->sa_mask);
    *sb_signal_bits(&out->sa_mask) = action->mask;
}

static int set_held_action(int number, const struct sigaction *action, struct sigaction *before)
{
    struct sb_signal_action wanted, old;

    if (action)
        wanted = from_libc(action);
    sb_agent_swap_action(number, action ? &wanted : NULL, &old);
    if (before)
        to_libc(&old, before);
    return 0;
}

SB_EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *before)
{
    if (!sb_agent.pid || number < 1 || number >= _NSIG || number == SB_AGENT_SIGNAL)
        return SB_NEXT(sigaction)(number, action, before);
    if (number == SIGTRAP && sb_agent_holds_signal(number))
        return set_held_action(number, action, before);

    const struct sb_signal_action old = sb_agent.program_actions[number];
    const uint64_t bit = SB_SIGNAL_BIT(number), old_blocking_trap = blocking_trap;
    struct sigaction given;

    if (action)
        given = *action;
    if (action && is_function(given.sa_sigaction) && sb_agent_is_own_process()) {
        uint64_t *mask = sb_signal_bits(&given.sa_mask);

        if (sb_agent.owns_trap && (*mask & TRAP_BIT))
            blocking_trap |= bit;
        else
            blocking_trap &= ~bit;
        if (given.sa_flags & SA_ONSTACK) {
            sb_agent.program_actions[number] = from_libc(&given);
            given.sa_sigaction = sb_agent_enter_program_handler;
            given.sa_flags |= SA_SIGINFO;
            *mask = UINT64_MAX;
        } else if (sb_agent.owns_trap) {
            *mask &= ~TRAP_BIT;
        }
    }
    if (SB_NEXT(sigaction)(number, action ? &given : NULL, before) != 0)
        return -1;
    if (before && (before->sa_sigaction == sb_agent_enter_program_handler ||
                   before->sa_sigaction == sb_agent_handle_trap))
        to_libc(&old, before);
    else if (before && is_function(before->sa_sigaction) && (old_blocking_trap & bit))
        *sb_signal_bits(&before->sa_mask) |= TRAP_BIT;
    return 0;
}

/* The older calls reach sigaction() inside libc, where it cannot be wrapped. */
static simple_handler *set_handler(simple_handler *(*next)(int, simple_handler *), int number,
                                   simple_handler *handler, int flags)
{
    struct sigaction action = { .sa_handler = handler, .sa_flags = flags }, before;

    if (number == SIGTRAP && handler != SIG_ERR && sb_agent_holds_signal(number)) {
        set_held_action(number, &action, &before);
        return before.sa_handler;
    }
    void *old = next(number, handler);
    if (old == sb_agent_enter_program_handler || old == sb_agent_handle_trap)
        old = sb_agent.program_actions[number].handler;
    return old;
}

#define WRAP_HANDLER_CALL(function, flags)                                    \
    SB_WRAPS(function);                                                       \
    SB_EXPORT simple_handler *function(int number, simple_handler *handler)   \
    {                                                                         \
        return set_handler(SB_NEXT(function), number, handler, (int)(flags)); \
    }

WRAP_HANDLER_CALL(signal, SA_RESTART)
#ifdef __GLIBC__
simple_handler *bsd_signal(int number, simple_handler *handler);
WRAP_HANDLER_CALL(bsd_signal, SA_RESTART)
WRAP_HANDLER_CALL(ssignal, SA_RESTART)
WRAP_HANDLER_CALL(sysv_signal, SA_RESETHAND | SA_NODEFER)
WRAP_HANDLER_CALL(__sysv_signal, SA_RESETHAND | SA_NODEFER)
#endif

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

SB_WRAPS(sigset);
SB_EXPORT simple_handler *sigset(int number, simple_handler *handler)
{
    return handler == SIG_HOLD ? SB_NEXT(sigset)(number, handler)
                               : set_handler(SB_NEXT(sigset), number, handler, 0);
}

void sb_agent_prepare_actions(void)
{
    (void)SB_NEXT(sigaction);
    (void)SB_NEXT(signal);
}
