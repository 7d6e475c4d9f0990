#include "capture/program_signals.h"

#include "capture/cpu.h"
#include "capture/host.h"
#include "capture/signal_stack.h"

/* The kernel ignores a stack with unknown flags when a handler returns, so ours stays. */
enum { UNKNOWN_STACK_FLAG = 1 << 30, FRAME_ALIGNMENT = 64 };

static struct sb_signal_action kept_actions[_NSIG];
static sb_signal_handler *_Atomic own_handler;
static _Atomic uint64_t held_signals;

/* Stands in for each SA_ONSTACK handler. */
static void enter_program_handler(int number, siginfo_t *info, void *context)
{
    SB_FORWARD_SIGNAL(number, info, context);
}

static bool is_ours(sb_signal_handler *handler)
{
    return handler && (handler == own_handler || handler == enter_program_handler);
}

bool sb_program_signal_take(int number, sb_signal_handler *handler, bool if_unused)
{
    const struct sb_signal_action ours = sb_signal_own_action(handler);
    struct sb_signal_action seen = { 0 }, displaced = { 0 };

    own_handler = handler;
    if (sb_signal_swap(number, NULL, &seen) != 0 || seen.handler == handler)
        return seen.handler == handler;
    if (if_unused && seen.handler)
        return false;
    /* Stored first, since the handler may need it the moment it is installed. */
    if (seen.handler != enter_program_handler)
        kept_actions[number] = seen;
    /* A stray SIGIO does a program that expects that signal no harm. */
    if (number != SIGIO)
        held_signals |= SB_SIGNAL_BIT(number);
    sb_signal_swap(number, &ours, &displaced);
    /* Another thread has set an action between the two calls. */
    if (displaced.handler != seen.handler && !is_ours(displaced.handler))
        kept_actions[number] = displaced;
    return true;
}

bool sb_program_signal_is_held(int number)
{
    return held_signals & SB_SIGNAL_BIT(number);
}

struct sb_signal_action sb_program_action_install(int number, struct sb_signal_action *action)
{
    const struct sb_signal_action kept = kept_actions[number];
    bool is_held = sb_program_signal_is_held(number);

    if (!action || is_ours(action->handler))
        return kept;
    bool needs_moving = sb_host.has_signal_stacks && (action->flags & SA_ONSTACK) &&
                        sb_is_function(action->handler);
    if (!(is_held || needs_moving) || !sb_host_is_own_process())
        return kept;
    /* Being ignored must last through exec, and no signal of ours does harm then. */
    if ((uintptr_t)action->handler == (uintptr_t)SIG_IGN)
        return kept;

    kept_actions[number] = *action;
    if (is_held)
        *action = sb_signal_own_action(own_handler);
    else
        action->handler = enter_program_handler;
    action->flags |= SA_SIGINFO;
    action->mask = UINT64_MAX;
    return kept;
}

void sb_program_action_reveal(const struct sb_signal_action *kept, struct sb_signal_action *seen)
{
    if (seen && is_ours(seen->handler))
        *seen = *kept;
}

sb_signal_handler *sb_program_handler(int number)
{
    struct sb_signal_action action = { 0 };

    if (sb_signal_swap(number, NULL, &action) == 0)
        sb_program_action_reveal(&kept_actions[number], &action);
    return action.handler;
}

void sb_program_actions_restore(void)
{
    for (int number = 1; number < _NSIG; number++) {
        struct sb_signal_action action = { 0 };

        if (!kept_actions[number].handler || sb_signal_swap(number, NULL, &action) != 0 ||
            action.handler != enter_program_handler)
            continue;
        action.handler = kept_actions[number].handler;
        action.flags =
            (action.flags & ~(unsigned long)SA_SIGINFO) | (kept_actions[number].flags & SA_SIGINFO);
        action.mask = kept_actions[number].mask;
        sb_signal_swap(number, &action, NULL);
    }
}

/* The signal arrives as this handler returns. */
static void raise_with_default_action(int number, siginfo_t *info)
{
    const struct sb_signal_action default_action = { 0 };

    sb_signal_swap(number, &default_action, NULL);
    SB_SYSCALL(SYS_rt_tgsigqueueinfo, SB_SYSCALL(SYS_getpid), SB_SYSCALL(SYS_gettid), number, info);
}

static void do_nothing(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
}

/* Copies the kernel's frame from our stack to where the kernel would have put it, and has the
 * return from this signal enter the handler there. A stack without room kills the process, as it
 * would have. Returns false if the frame is not on our stack alone. */
static bool move_frame(const struct sb_signal_action *action, int number, siginfo_t *info,
                       ucontext_t *context, uintptr_t return_address)
{
    const struct sb_signal_stack *ours = sb_signal_stack_of(&context->uc_stack);
    const struct sb_stack_bounds our_bounds = sb_bounds_of(&context->uc_stack);
    uintptr_t frame = sb_cpu_signal_frame(info, context), sp = sb_cpu_stack_pointer(context);

    if (!ours || !sb_stack_bounds_hold(our_bounds, frame) || sb_stack_bounds_hold(our_bounds, sp))
        return false;
    const struct sb_stack_bounds alternate = sb_bounds_of(&ours->program);
    bool was_on_alternate = sb_stack_bounds_hold(alternate, sp - 1);
    bool switches = alternate.low && !was_on_alternate && (action->flags & SA_ONSTACK);
    uintptr_t top = switches ? alternate.high : sp - SB_RED_ZONE_BYTES;
    intptr_t shift = (intptr_t)((top & ~(uintptr_t)(FRAME_ALIGNMENT - 1)) - our_bounds.high);

    if ((switches || was_on_alternate) && frame + (uintptr_t)shift < alternate.low) {
        raise_with_default_action(SIGSEGV, info);
        *sb_signal_bits(&context->uc_sigmask) &= ~SB_SIGNAL_BIT(SIGSEGV);
        return true;
    }
    sb_cpu_copy((char *)frame + shift, (const void *)frame, our_bounds.high - frame);
    stack_t *shown = &((ucontext_t *)((char *)context + shift))->uc_stack;
    *shown = ours->program;
    shown->ss_flags |= UNKNOWN_STACK_FLAG;
    sb_cpu_enter_on_copy(info, context, our_bounds.high, shift, (uintptr_t)action->handler, number,
                         return_address);
    *sb_signal_bits(&context->uc_sigmask) |= action->mask;
    return true;
}

sb_signal_handler *sb_program_signal_forward(int number, siginfo_t *info, ucontext_t *context,
                                             const void *cfa, uintptr_t return_address)
{
    struct sb_signal_action action = kept_actions[number];

    /* A handler that has taken our place passes the signal on to us, as to any earlier one. */
    if (!sb_cpu_is_kernel_entry(cfa, info, context))
        return sb_is_function(action.handler) ? action.handler : do_nothing;
    if (!action.handler)
        raise_with_default_action(number, info);
    if (!sb_is_function(action.handler))
        return do_nothing;

    sb_cpu_enter_handler(context);
    if (sb_program_signal_is_held(number) && (action.flags & SA_RESETHAND))
        kept_actions[number].handler = NULL;
    if (!(action.flags & SA_NODEFER))
        action.mask |= SB_SIGNAL_BIT(number);
    if (sb_host.is_wrapped && move_frame(&action, number, info, context, return_address))
        return do_nothing;
    sb_signal_mask(SIG_SETMASK, *sb_signal_bits(&context->uc_sigmask) | action.mask);
    return action.handler;
}
