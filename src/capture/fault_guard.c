#include "capture/fault_guard.h"

#include "capture/cpu.h"
#include "capture/host.h"
#include "capture/program_signals.h"

struct sb_signal_stack *sb_fault_guard_prepare(void)
{
    /* Only the wrappers can keep the program's own handlers behind ours. */
    struct sb_signal_stack *stack = sb_host.has_signal_stacks ? sb_signal_stack_current() : NULL;

    return stack && sb_program_signal_hold(SIGSEGV) && sb_program_signal_hold(SIGBUS) ? stack
                                                                                      : NULL;
}

bool sb_fault_guard_run(struct sb_signal_stack *stack, void (*read)(void *context), void *context)
{
    /* No handler of the program's may run while the flag is set. */
    uint64_t mask = sb_signal_mask(SIG_SETMASK, UINT64_MAX);

    stack->is_copying = true;
    sb_signal_mask(SIG_UNBLOCK, SB_SIGNAL_BIT(SIGSEGV) | SB_SIGNAL_BIT(SIGBUS));
    read(context);
    sb_signal_mask(SIG_SETMASK, UINT64_MAX);

    bool is_done = stack->is_copying;
    stack->is_copying = false;
    sb_signal_mask(SIG_SETMASK, mask);
    return is_done;
}

struct copy {
    void *to;
    const void *from;
    size_t bytes;
};

static void copy_bytes(void *context)
{
    const struct copy *copy = context;

    sb_cpu_copy(copy->to, copy->from, copy->bytes);
}

bool sb_fault_guard_copy(struct sb_signal_stack *stack, void *to, const void *from, size_t bytes)
{
    return sb_fault_guard_run(stack, copy_bytes, &(struct copy){ to, from, bytes });
}

bool sb_fault_guard_catch(int number, siginfo_t *info, ucontext_t *context)
{
    const uint64_t faults = SB_SIGNAL_BIT(SIGSEGV) | SB_SIGNAL_BIT(SIGBUS);
    struct sb_signal_stack *stack = sb_signal_stack_of(&context->uc_stack);

    if (!stack || !stack->is_copying)
        return false;
    if (info->si_code > 0) {
        stack->is_copying = false;
        *sb_signal_bits(&context->uc_sigmask) |= faults;
        sb_cpu_abandon_copy(context);
    } else {
        sb_signal_put_off(number, info, context);
    }
    return true;
}
