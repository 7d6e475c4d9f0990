/* It reads no thread-local variable, since the thread pointer may be anything. */
#include "capture/handler.h"

#include "base/array.h"
#include "capture/cpu.h"
#include "capture/fault_guard.h"
#include "capture/host.h"
#include "capture/messages.h"
#include "capture/program_signals.h"
#include "capture/snapshot_write.h"
#include "capture/vdso_clock.h"

enum {
    MAX_RATE_HALVINGS = 9,
    RATIONED_AGE_NS = 50000000,
    BIRTH_CLOCK_AGE_NS = 32000000,
    TRAP_FROM_PERF = 6,
    SMALL_SIGNAL_STACK_BYTES = 32 << 10,
    HANDLER_STACK_BYTES = 4 << 10,
    TICKS_BETWEEN_HANDLER_CHECKS = 64,
    REST_PER_SAMPLE_TIME = 4,
};

static atomic_bool avoids_trap;

/* Where the kernel has put a signal's frame on an alternate stack of the program's that has room
 * for little else, the sample is taken on this one. It is NULL while in use. */
static struct sb_signal_stack *_Atomic spare_stack;

static void handle_signal(int number, siginfo_t *info, void *context);

bool sb_handler_install(const struct sb_capture *capture)
{
    static bool has_spare_stack;

    /* The wrappers give every thread a whole stack, and a process starts sooner without this one.
     */
    if (!has_spare_stack && sb_host.signal == SB_LIBRARY_SIGNAL && !sb_host.has_signal_stacks) {
        struct sb_signal_stack *stack = sb_signal_stack_take(SB_SIGNAL_STACK_BYTES);

        has_spare_stack = stack != NULL;
        spare_stack = stack;
    }
    /* The kernel sends SIGIO in place of a perf clock's signal if the user's queue is full. */
    if (capture->perf_signals & SB_PERF_BY_RESERVED)
        sb_program_signal_take(SIGIO, handle_signal, true);
    return sb_program_signal_take(sb_host.signal, handle_signal, false);
}

void sb_handler_avoid_trap(void)
{
    avoids_trap = true;
}

static bool blocks_trap(const ucontext_t *context)
{
    return *sb_signal_bits(&context->uc_sigmask) & SB_SIGNAL_BIT(SIGTRAP);
}

/* SIGTRAP serves only while the program shows no interest in it. The wrappers see that begin. */
static uint8_t choose_perf_signal(struct sb_target *target, const ucontext_t *context)
{
    const struct sb_capture *capture = target->capture;

    if (!capture->perf_signals || target->perf_signal)
        return 0;
    if (target->birth_period_ns && target->charged_ns < BIRTH_CLOCK_AGE_NS)
        return 0;
    if (target->birth_period_ns) {
        target->birth_period_ns = 0;
        target->perf_signal = SB_PERF_BY_RESERVED;
        return SB_PERF_BY_RESERVED;
    }
    uint8_t offer = sb_ring_settings(&capture->ring)->perf_offer;
    uint64_t least_age_ns = offer == SB_PERF_FOR_ALL ? capture->tick_ns / 2 : RATIONED_AGE_NS;

    if (offer == SB_PERF_FOR_NONE || target->timer_clock_ns < least_age_ns)
        return 0;
    /* Set first, so that a thread that gives SIGTRAP up meanwhile does so for this one too. */
    target->perf_signal = SB_PERF_BY_TRAP;
    if (!(capture->perf_signals & SB_PERF_BY_TRAP) || avoids_trap || blocks_trap(context) ||
        !sb_program_signal_take(SIGTRAP, handle_signal, true) || avoids_trap)
        target->perf_signal = SB_PERF_BY_RESERVED;
    return target->perf_signal;
}

static bool is_perf_trap(const siginfo_t *info)
{
    /* The kernel puts the event's sig_data after the address. */
    return info->si_signo == SIGTRAP && info->si_code == TRAP_FROM_PERF &&
           ((const uint64_t *)&info->si_addr)[1] == SB_PERF_SIGNAL_DATA;
}

/* SIGTRAP has been blocked past the wrappers, so one of the clock's may be waiting. */
static void leave_trap_clock(struct sb_target *target)
{
    const uint64_t trap = SB_SIGNAL_BIT(SIGTRAP);
    const struct timespec no_time = { 0, 0 };
    siginfo_t info;

    target->perf_signal = SB_PERF_BY_RESERVED;
    sb_capture_request(target->capture, SB_REQUEST_NO_TRAP, (int)target->tid, SB_OBSTACLE_NONE);
    if (SB_SYSCALL(SYS_rt_sigtimedwait, &trap, &info, &no_time, sizeof trap) == SIGTRAP &&
        !is_perf_trap(&info))
        sb_signal_resend(SIGTRAP, &info);
}

/* When the reader falls behind, the rate drops instead of the ring running over. Past half full,
 * ever fewer signals become samples, and each takes the weight of those skipped before it. */
static uint64_t thin_out(struct sb_target *target, uint64_t weight_ns)
{
    const struct sb_ring *ring = &target->capture->ring;
    uint32_t filled = atomic_load_explicit(&ring->shared->first_lane, memory_order_relaxed);
    uint32_t half = sb_ring_open_lanes(ring) / 2;
    unsigned halvings = filled > half ? SB_MIN(filled - half, half) * MAX_RATE_HALVINGS / half : 0;

    weight_ns += target->thinned_ns;
    target->thinned_ns =
        halvings && weight_ns < target->capture->period_ns << halvings ? weight_ns : 0;
    return weight_ns - target->thinned_ns;
}

/* Another signal from the same tick, such as a second profiler's, is delivered just before ours.
 * The time belongs to what that one interrupted. */
static const ucontext_t *skip_unstarted_handlers(const ucontext_t *context)
{
    const ucontext_t *outer;
    int number;

    while ((outer = sb_cpu_handler_context(context, &number)) && number > 0 && number < _NSIG &&
           (uintptr_t)sb_program_handler(number) == sb_cpu_program_counter(context))
        context = outer;
    return context;
}

static bool take_sample(struct sb_target *target, const ucontext_t *context, uint64_t weight_ns,
                        uint32_t flags)
{
    sb_sample_diverter *divert = target->capture->divert;

    bool is_paused = sb_ring_settings(&target->capture->ring)->paused;

    /* The reader must know of a forked child to leave its time out. */
    if (is_paused && target->capture->sends_modules && !target->capture->epoch_sent)
        sb_capture_send_image(target->capture);
    if (weight_ns == 0 || is_paused)
        return false;
    weight_ns = thin_out(target, weight_ns);
    context = skip_unstarted_handlers(context);
    if (weight_ns && divert && !(flags & SB_SAMPLE_WANTS_PERF) &&
        divert(context, target->tid, weight_ns, flags >> SB_SAMPLE_MODE_SHIFT))
        return true;
    return weight_ns && sb_target_write_interrupted(target, context, weight_ns, flags);
}

static void block_in_alternate_handlers(void)
{
    const uint64_t bit = SB_SIGNAL_BIT(sb_host.signal);

    for (int number = 1; number < _NSIG; number++) {
        struct sb_signal_action seen = { 0 }, replaced = { 0 };

        sb_signal_swap(number, NULL, &seen);
        /* An SA_NODEFER handler may jump out without restoring the mask. */
        if ((seen.flags & (SA_ONSTACK | SA_NODEFER)) != SA_ONSTACK ||
            !sb_is_function(seen.handler) || (seen.mask & bit))
            continue;
        seen.mask |= bit;
        sb_signal_swap(number, &seen, &replaced);
        /* Another thread has changed the action between the two calls, and its choice stands. */
        if (replaced.handler != seen.handler || replaced.flags != seen.flags)
            sb_signal_swap(number, &replaced, NULL);
    }
}

/* Without the wrappers, a thread gets our stack as its first signal returns. If it has a small one
 * of its own, the program's handlers may leave no room there for ours. */
static void protect_unwrapped_thread(struct sb_target *target, ucontext_t *context)
{
    struct sb_signal_stack *offered = atomic_exchange(&target->offered_stack, NULL);
    size_t stack_bytes = context->uc_stack.ss_size;

    if (offered && stack_bytes == 0)
        context->uc_stack = sb_signal_stack_memory(offered);
    else if (stack_bytes > 0 && stack_bytes < SMALL_SIGNAL_STACK_BYTES &&
             target->tick_count % TICKS_BETWEEN_HANDLER_CHECKS == 0)
        block_in_alternate_handlers();
}

static void sample_and_ask(struct sb_target *target, const ucontext_t *context, uint64_t weight_ns,
                           enum sb_cpu_mode mode)
{
    uint8_t wanted = weight_ns ? choose_perf_signal(target, context) : 0;
    uint32_t flags = wanted | (uint32_t)mode << SB_SAMPLE_MODE_SHIFT |
                     (target->on_perf_clock ? SB_SAMPLE_PERF_CLOCK : 0);

    if (!take_sample(target, context, weight_ns, flags) && wanted)
        target->perf_signal = 0;
}

static enum sb_cpu_mode find_entry(const ucontext_t *context)
{
    return sb_cpu_kernel_entry(skip_unstarted_handlers(context));
}

static void handle_timer(struct sb_target *target, const siginfo_t *info, ucontext_t *context)
{
    if (!sb_host.is_wrapped)
        protect_unwrapped_thread(target, context);
    uint64_t weight_ns = sb_target_weigh_timer(
        target, info, target->held_ns && find_entry(context) == SB_MODE_SYSTEM_CALL);

    if (target->perf_signal == SB_PERF_BY_TRAP && blocks_trap(context))
        leave_trap_clock(target);
    sample_and_ask(target, context, weight_ns,
                   target->ticks == SB_TICKS_IN_USER || !weight_ns
                       ? SB_MODE_USER
                       : sb_target_mode(target, find_entry(context)));
}

/* The perf clock runs on in the handler, so costly samples at a high rate could leave the program
 * no time at all. Of two costs the lesser counts, as the handler may have been preempted. */
static void handle_perf(struct sb_target *target, const ucontext_t *context)
{
    uint64_t weight_ns = sb_target_weigh_perf(target), start_ns = target->perf_signal_ns;

    target->rested_ns += weight_ns;
    if (weight_ns == 0 || start_ns < target->rest_until_ns)
        return;
    sample_and_ask(target, context, target->rested_ns, SB_MODE_USER);
    uint64_t end_ns = sb_vdso_clock_ns(CLOCK_MONOTONIC);

    target->rest_until_ns =
        end_ns + REST_PER_SAMPLE_TIME * SB_MIN(end_ns - start_ns, target->sample_cost_ns);
    target->sample_cost_ns = end_ns - start_ns;
    target->rested_ns = 0;
}

static bool is_timer_signal(const siginfo_t *info)
{
    return info->si_signo == sb_host.signal && info->si_code == SI_TIMER;
}

static bool is_perf_signal(const siginfo_t *info)
{
    return is_perf_trap(info) || (info->si_signo == sb_host.signal && info->si_code == POLL_IN);
}

/* Returns whether the signal was ours. */
__attribute__((noinline)) static bool handle_own(int number, const siginfo_t *info,
                                                 ucontext_t *context)
{
    bool is_timer = is_timer_signal(info), is_perf = is_perf_signal(info);

    if (number == SIGIO)
        return info->si_code == SI_KERNEL;
    if (!is_timer && !is_perf)
        return false;
    if (sb_host.is_retired)
        return true;
    sb_cpu_enter_handler(context);

    const struct sb_signal_stack *stack = sb_signal_stack_of(&context->uc_stack);
    uint32_t tid = stack && stack->tid ? stack->tid : (uint32_t)SB_SYSCALL(SYS_gettid);
    bool is_known = is_perf;

    for (struct sb_target *target = sb_targets_near(tid); target; target = target->next) {
        if (is_timer && target != info->si_value.sival_ptr)
            continue;
        is_known = true;
        if (!sb_target_enter(target, tid))
            continue;
        if (is_timer)
            handle_timer(target, info, context);
        else if (target->capture->perf_signals)
            handle_perf(target, context);
        sb_target_leave(target);
    }
    return is_known;
}

static bool handle_own_with_room(int number, const siginfo_t *info, ucontext_t *context)
{
    if ((uintptr_t)context - (uintptr_t)context->uc_stack.ss_sp >= HANDLER_STACK_BYTES)
        return handle_own(number, info, context);

    struct sb_signal_stack *spare = atomic_exchange(&spare_stack, NULL);
    if (!spare)
        return number == SIGIO ? info->si_code == SI_KERNEL
                               : is_timer_signal(info) || is_perf_signal(info);
    bool is_own = sb_cpu_call_on_stack(number, info, context, handle_own, spare);
    spare_stack = spare;
    return is_own;
}

static void handle_signal(int number, siginfo_t *info, void *context)
{
    if (number == SIGSEGV || number == SIGBUS ? !sb_fault_guard_catch(number, info, context)
                                              : !handle_own_with_room(number, info, context))
        SB_FORWARD_SIGNAL(number, info, context);
}
