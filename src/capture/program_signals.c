#include "capture/program_signals.h"

#include "capture/cpu.h"
#include "capture/host.h"
#include "capture/signal_stack.h"

/* The kernel ignores a stack with unknown flags when a handler returns, so ours stays. */
enum { UNKNOWN_STACK_FLAG = 1 << 30, FRAME_ALIGNMENT = 64 };

static struct sb_signal_action kept_actions[_NSIG];
static sb_signal_handler *_Atomic own_handler;
static _Atomic uint64_t held_signals;

/* The program's CPU timers expire in the same tick as ours. If our handler blocked their signals,
 * the kernel would wake another thread for them, and fail its sleep. So these are let in. */
static _Atomic uint64_t admitted_signals;

static struct sb_signal_action own_action(void)
{
    struct sb_signal_action action = sb_signal_own_action(own_handler);

    action.mask &= ~admitted_signals;
    return action;
}

static bool interrupts_own_handler(const ucontext_t *context)
{
    return (*sb_signal_bits(&context->uc_sigmask) & SB_SIGNAL_BIT(sb_host.signal)) &&
           sb_signal_stack_of(&context->uc_stack) &&
           sb_stack_bounds_hold(sb_bounds_of(&context->uc_stack), sb_cpu_stack_pointer(context));
}

/* Stands in for each SA_ONSTACK handler, and for those of admitted signals. */
static void enter_program_handler(int number, siginfo_t *info, void *context)
{
    if (sb_is_cpu_timer_signal(number) &&
        sb_cpu_is_kernel_entry(__builtin_dwarf_cfa(), info, context) &&
        interrupts_own_handler(context))
        sb_signal_put_off(number, info, context);
    else
        SB_FORWARD_SIGNAL(number, info, context);
}

static void set_admitted(uint64_t signals)
{
    if (atomic_exchange(&admitted_signals, signals) == signals)
        return;
    for (int number = 1; number < _NSIG; number++) {
        struct sb_signal_action action = { 0 };

        if (!sb_program_signal_is_held(number) || sb_signal_swap(number, NULL, &action) != 0 ||
            action.handler != own_handler)
            continue;
        action = own_action();
        sb_signal_swap(number, &action, NULL);
    }
}

static bool is_ours(sb_signal_handler *handler)
{
    return handler && (handler == own_handler || handler == enter_program_handler);
}

bool sb_program_signal_take(int number, sb_signal_handler *handler, bool if_unused)
{
    own_handler = handler;

    const struct sb_signal_action ours = own_action();
    struct sb_signal_action seen = { 0 }, displaced = { 0 };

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

bool sb_program_signal_hold(int number)
{
    static _Atomic uint64_t tried;
    struct sb_signal_action seen = { 0 };

    sb_signal_swap(number, NULL, &seen);
    if (seen.handler == own_handler)
        return true;
    /* A handler that has displaced ours may pass signals on to it, and must not get them back. */
    return (uintptr_t)seen.handler != (uintptr_t)SIG_IGN &&
           !(atomic_fetch_or(&tried, SB_SIGNAL_BIT(number)) & SB_SIGNAL_BIT(number)) &&
           sb_program_signal_take(number, own_handler, false);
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
    bool is_timers = sb_is_cpu_timer_signal(number) && sb_is_function(action->handler);
    bool needs_moving = sb_host.has_signal_stacks && sb_is_function(action->handler) &&
                        ((action->flags & SA_ONSTACK) || is_timers);

    if (is_timers && sb_host_is_own_process())
        set_admitted(needs_moving ? admitted_signals | SB_SIGNAL_BIT(number)
                                  : admitted_signals & ~SB_SIGNAL_BIT(number));
    if (!(is_held || needs_moving) || !sb_host_is_own_process())
        return kept;
    /* Being ignored must last through exec, and no signal of ours does harm then. */
    if ((uintptr_t)action->handler == (uintptr_t)SIG_IGN)
        return kept;

    kept_actions[number] = *action;
    if (is_held)
        *action = own_action();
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

void sb_program_action_adopt(int number)
{
    struct sb_signal_action action = { 0 };

    if (!sb_host.has_signal_stacks || number == SB_AGENT_SIGNAL || number == SB_LIBRARY_SIGNAL ||
        sb_signal_swap(number, NULL, &action) != 0 || !sb_is_function(action.handler) ||
        is_ours(action.handler))
        return;
    sb_program_action_install(number, &action);
    if (is_ours(action.handler))
        sb_signal_swap(number, &action, NULL);
}

void sb_program_actions_restore(void)
{
    const uint64_t faults = SB_SIGNAL_BIT(SIGSEGV) | SB_SIGNAL_BIT(SIGBUS);
    uint64_t held_faults = atomic_fetch_and(&held_signals, ~faults) & faults;

    set_admitted(0);
    for (int number = 1; number < _NSIG; number++) {
        const struct sb_signal_action kept = kept_actions[number];
        bool was_held = held_faults & SB_SIGNAL_BIT(number);
        struct sb_signal_action action = { 0 };

        if (!(kept.handler || was_held) || sb_signal_swap(number, NULL, &action) != 0 ||
            action.handler != (was_held ? own_handler : enter_program_handler))
            continue;
        action.handler = kept.handler;
        action.flags = kept.flags | (action.flags & SB_FLAG_RESTORER);
        action.mask = kept.mask;
        sb_signal_swap(number, &action, NULL);
    }
}

/* The signal arrives as this handler returns. */
static void raise_with_default_action(int number, siginfo_t *info)
{
    const struct sb_signal_action default_action = { 0 };

    sb_signal_swap(number, &default_action, NULL);
    sb_signal_resend(number, info);
}

static void do_nothing(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
}

/* The kernel would arm an SS_AUTODISARM stack again as the handler returns. */
static void run_handler_and_rearm(int number, siginfo_t *info, void *context)
{
    ucontext_t *shown = context;
    sb_signal_handler *handler = (sb_signal_handler *)(uintptr_t)shown->uc_link;

    shown->uc_link = NULL;
    handler(number, info, context);

    struct sb_signal_stack *ours = sb_signal_stack_current();
    shown->uc_stack.ss_flags &= ~UNKNOWN_STACK_FLAG;
    if (ours) {
        ours->program = shown->uc_stack;
        shown->uc_stack.ss_flags |= UNKNOWN_STACK_FLAG;
    }
}

/* Copies the kernel's frame from our stack to where the kernel would have put it, and has the
 * return from this signal enter the handler there. A stack without room kills the process, as it
 * would have. Returns false if the frame is not on our stack alone. */
static bool move_frame(const struct sb_signal_action *action, int number, siginfo_t *info,
                       ucontext_t *context, uintptr_t return_address)
{
    struct sb_signal_stack *ours = sb_signal_stack_of(&context->uc_stack);
    const struct sb_stack_bounds our_bounds = sb_bounds_of(&context->uc_stack);
    uintptr_t frame = sb_cpu_signal_frame(info, context), sp = sb_cpu_stack_pointer(context);

    if (!ours || !sb_stack_bounds_hold(our_bounds, frame) || sb_stack_bounds_hold(our_bounds, sp))
        return false;
    const struct sb_stack_bounds alternate = sb_bounds_of(&ours->program);
    bool disarms = alternate.low && (ours->program.ss_flags & SB_STACK_DISARMS_ITSELF);
    bool was_on_alternate = !disarms && sb_stack_bounds_hold(alternate, sp - 1);
    bool switches = alternate.low && !was_on_alternate && (action->flags & SA_ONSTACK);
    uintptr_t top = switches ? alternate.high : sp - SB_RED_ZONE_BYTES;
    intptr_t shift = (intptr_t)((top & ~(uintptr_t)(FRAME_ALIGNMENT - 1)) - our_bounds.high);

    if ((switches || was_on_alternate) && frame + (uintptr_t)shift < alternate.low) {
        raise_with_default_action(SIGSEGV, info);
        *sb_signal_bits(&context->uc_sigmask) &= ~SB_SIGNAL_BIT(SIGSEGV);
        return true;
    }
    sb_cpu_copy((char *)frame + shift, (const void *)frame, our_bounds.high - frame);
    ucontext_t *copy = (ucontext_t *)((char *)context + shift);
    copy->uc_stack = ours->program;
    copy->uc_stack.ss_flags |= UNKNOWN_STACK_FLAG;
    if (disarms) {
        copy->uc_link = (ucontext_t *)(uintptr_t)action->handler;
        ours->program = (stack_t){ .ss_flags = SS_DISABLE };
    }
    sb_cpu_enter_on_copy(info, context, our_bounds.high, shift,
                         (uintptr_t)(disarms ? run_handler_and_rearm : action->handler), number,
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
