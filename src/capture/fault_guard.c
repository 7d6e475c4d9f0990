#include "capture/fault_guard.h"

#include "capture/cpu.h"
#include "capture/host.h"
#include "capture/program_signals.h"

enum { JUMP_BUFFER_WORDS = 5 };

struct sb_signal_stack *sb_fault_guard_prepare(void)
{
    /* Only the wrappers can keep the program's own handlers behind ours. */
    struct sb_signal_stack *stack = sb_host.has_signal_stacks ? sb_signal_stack_current() : NULL;

    return stack && sb_program_signal_hold(SIGSEGV) && sb_program_signal_hold(SIGBUS) ? stack
                                                                                      : NULL;
}

bool sb_fault_guard_copy(struct sb_signal_stack *stack, void *to, const void *from, size_t bytes)
{
    const uint64_t faults = SB_SIGNAL_BIT(SIGSEGV) | SB_SIGNAL_BIT(SIGBUS);
    void *escape[JUMP_BUFFER_WORDS];
    volatile uint64_t mask = 0;
    volatile bool is_copied = false;

    if (__builtin_setjmp(escape) == 0) {
        /* No handler of the program's may run while the escape is set. */
        mask = sb_signal_mask(SIG_SETMASK, UINT64_MAX);
        stack->escape = escape;
        sb_signal_mask(SIG_SETMASK, ~faults);
        sb_cpu_copy(to, from, bytes);
        is_copied = true;
        sb_signal_mask(SIG_SETMASK, UINT64_MAX);
    }
    stack->escape = NULL;
    sb_signal_mask(SIG_SETMASK, mask);
    return is_copied;
}

bool sb_fault_guard_catch(int number, siginfo_t *info, ucontext_t *context)
{
    const struct sb_signal_stack *stack = sb_signal_stack_of(&context->uc_stack);

    if (!stack || !stack->escape)
        return false;
    if (info->si_code > 0)
        __builtin_longjmp(stack->escape, 1);
    sb_signal_put_off(number, info, context);
    return true;
}
