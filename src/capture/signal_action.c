#include "capture/signal_action.h"

#include "capture/cpu.h"

struct sb_signal_action sb_signal_own_action(sb_signal_handler *handler)
{
    return (struct sb_signal_action){
        .handler = handler,
        .flags =
            SA_SIGINFO | SA_ONSTACK | SA_RESTART | (sb_cpu_signal_restorer ? SB_FLAG_RESTORER : 0),
        .restorer = sb_cpu_signal_restorer,
        .mask = UINT64_MAX,
    };
}

int sb_signal_swap(int number, const struct sb_signal_action *action,
                   struct sb_signal_action *before)
{
    return (int)SB_SYSCALL(SYS_rt_sigaction, number, action, before, sizeof action->mask);
}

void sb_signal_resend(int number, const siginfo_t *info)
{
    SB_SYSCALL(SYS_rt_tgsigqueueinfo, SB_SYSCALL(SYS_getpid), SB_SYSCALL(SYS_gettid), number, info);
}

void sb_signal_put_off(int number, const siginfo_t *info, ucontext_t *context)
{
    *sb_signal_bits(&context->uc_sigmask) |= SB_SIGNAL_BIT(number);
    sb_signal_resend(number, info);
}

uint64_t sb_signal_mask(int how, uint64_t mask)
{
    uint64_t before = 0;

    SB_SYSCALL(SYS_rt_sigprocmask, how, &mask, &before, sizeof mask);
    return before;
}
