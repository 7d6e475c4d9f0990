/* The sampled thread's part: what a signal weighs, and the snapshot it leaves in the ring. */
#include "base/array.h"
#include "capture/cpu.h"
#include "capture/target.h"
#include "capture/vdso_clock.h"

#include <sys/prctl.h>

enum {
    /* After so long in user mode without a perf signal, the timer takes over again. */
    PERF_SILENT_PERIODS = 3,
    /* A tick in the kernel stands for at most so many times the system time it brought. */
    MAX_SYSTEM_WEIGHT_FACTOR = 3,
    BLOCKED_STRIDES = 3,
    NAME_REFRESH_TICKS = 8,
    DEEP_STACK_BYTES = 64 << 10,
    /* Copying a deep stack takes at most one part in so many of the thread's time. */
    DEEP_COPY_SHARE = 36,
};

/* Most short threads end before any tick finds them, and those that are found must stand for the
 * rest. So a first sample weighs a whole stride however young the thread is. That is right on
 * average; what each ending thread was over- or undercharged is carried to later first samples,
 * which makes the total right as well. */
static uint64_t take_carried(const struct sb_capture *capture, uint64_t weight_ns)
{
    _Atomic int64_t *carried_ns = &capture->ring.shared->carried_ns;
    int64_t stride = (int64_t)sb_capture_stride_ns(capture);
    int64_t share_ns = atomic_load_explicit(carried_ns, memory_order_relaxed) / 2;

    share_ns = SB_MIN(SB_MAX(share_ns, -stride / 2), stride);
    atomic_fetch_sub_explicit(carried_ns, share_ns, memory_order_relaxed);
    return weight_ns + (uint64_t)share_ns;
}

void sb_target_settle(struct sb_target *target)
{
    const struct sb_capture *capture = target->capture;
    uint64_t used_ns = sb_vdso_clock_ns(CLOCK_THREAD_CPUTIME_ID) - target->start_cpu_ns;
    int64_t rest_ns = (int64_t)(used_ns - target->charged_ns);
    int64_t stride = (int64_t)sb_capture_stride_ns(capture);

    /* More than this was missed for some other reason, and stays unsampled. */
    if (rest_ns > -2 * stride && rest_ns < 2 * stride && !capture->ring.shared->paused)
        atomic_fetch_add_explicit(&capture->ring.shared->carried_ns, rest_ns, memory_order_relaxed);
    target->charged_ns = used_ns;
}

static uint64_t take_user_growth_ns(struct sb_target *target)
{
    uint64_t before_ns = target->user_ns;

    target->user_ns = sb_vdso_clock_ns(sb_thread_clock(0, SB_CPU_TIME_USER_TICKS));
    return target->user_ns - before_ns;
}

static int64_t take_system_growth_ns(struct sb_target *target)
{
    uint64_t before_ns = target->system_ns;

    target->system_ns = sb_vdso_clock_ns(sb_thread_clock(0, SB_CPU_TIME_TICKS)) - target->user_ns;
    return (int64_t)(target->system_ns - before_ns);
}

/* A signal is late after a long system call, and then rightly stands for all of it. But if many
 * ticks found the thread in user mode, the signal was blocked, and that time was spent elsewhere.
 * Returns the time to leave unsampled. */
static uint64_t blocked_time_ns(const struct sb_target *target, uint64_t user_growth_ns)
{
    uint64_t stride_ns = sb_capture_stride_ns(target->capture);
    int64_t uncharged_ns = (int64_t)(target->timer_clock_ns - target->charged_ns);

    if (user_growth_ns <= BLOCKED_STRIDES * stride_ns || uncharged_ns <= (int64_t)stride_ns)
        return 0;
    return SB_MIN(user_growth_ns, (uint64_t)uncharged_ns) - stride_ns;
}

/* The charge runs ahead of the thread after a first sample, and when a hypervisor steals time. */
static void skip_perf_samples_ahead(struct sb_target *target, uint64_t used_ns)
{
    int64_t ahead_ns = (int64_t)(target->charged_ns - used_ns);

    target->perf_samples_to_skip =
        ahead_ns > 0 ? (uint32_t)((uint64_t)ahead_ns / target->capture->period_ns) : 0;
}

/* Beside the perf clock, a tick counts only if it found the thread in the kernel. It then stands
 * for the time that the perf clock did not see. */
static uint64_t weigh_tick_beside_perf(struct sb_target *target, uint64_t user_growth_ns)
{
    bool in_user_mode = user_growth_ns > target->capture->tick_ns * 3 / 4;
    int64_t growth_ns = in_user_mode ? 0 : take_system_growth_ns(target);
    int64_t unseen_ns = (int64_t)(target->timer_clock_ns - target->charged_ns);

    skip_perf_samples_ahead(target, target->timer_clock_ns);
    if (growth_ns >= (int64_t)target->capture->tick_ns / 2)
        return unseen_ns > 0 ? (uint64_t)SB_MIN(unseen_ns, MAX_SYSTEM_WEIGHT_FACTOR * growth_ns)
                             : 0;
    uint64_t silence_ns = ++target->ticks_since_perf * target->capture->tick_ns;
    if (silence_ns >
            PERF_SILENT_PERIODS * SB_MAX(target->capture->period_ns, target->capture->tick_ns) &&
        unseen_ns > 0) {
        target->on_perf_clock = false;
        return SB_MIN((uint64_t)unseen_ns, silence_ns);
    }
    return 0;
}

uint64_t sb_target_weigh_timer(struct sb_target *target, const siginfo_t *info)
{
    uint64_t weight_ns = (1 + (uint64_t)SB_MAX(info->si_overrun, 0)) * target->timer_interval_ns;
    uint64_t user_growth_ns = take_user_growth_ns(target);
    uint64_t tick = target->tick_count++;

    target->timer_clock_ns += weight_ns;
    uint64_t blocked_ns = SB_MIN(blocked_time_ns(target, user_growth_ns), weight_ns);
    target->charged_ns += blocked_ns;
    weight_ns -= blocked_ns;

    if (tick < NAME_REFRESH_TICKS || tick % NAME_REFRESH_TICKS == 0)
        SB_SYSCALL(SYS_prctl, PR_GET_NAME, target->name);
    if (tick == 0)
        weight_ns = SB_MAX(weight_ns, sb_capture_stride_ns(target->capture));
    else if (target->on_perf_clock)
        weight_ns = weigh_tick_beside_perf(target, user_growth_ns);
    target->charged_ns += weight_ns;
    return tick == 0 ? take_carried(target->capture, weight_ns) : weight_ns;
}

uint64_t sb_target_weigh_perf(struct sb_target *target)
{
    uint64_t weight_ns = sb_detuned_period_ns(target->capture->period_ns);

    target->ticks_since_perf = 0;
    if (!target->on_perf_clock) {
        uint64_t used_ns = sb_vdso_clock_ns(CLOCK_THREAD_CPUTIME_ID) - target->start_cpu_ns;

        take_system_growth_ns(target);
        target->on_perf_clock = true;
        skip_perf_samples_ahead(target, used_ns - weight_ns);
    }
    if (target->perf_samples_to_skip > 0) {
        target->perf_samples_to_skip--;
        return 0;
    }
    target->charged_ns += weight_ns;
    return weight_ns;
}

static void forget_stale_protections(struct sb_target *target)
{
    const struct sb_capture *capture = target->capture;
    bool changing = capture->protections_changing > 0;
    uint32_t changes = capture->protection_changes;

    if (changing || changes != target->protection_changes)
        target->stack.floor = target->stack.limit;
    if (changing || changes != target->protection_changes || !capture->watches_protections)
        target->stack.readable = target->stack.top;
    target->protection_changes = changes;
}

static void find_stacks(struct sb_target *target, const ucontext_t *context,
                        struct sb_stack_span out[SB_SNAPSHOT_STACKS])
{
    const struct sb_foreign_stack_rules rules = {
        atomic_load_explicit(&target->capture->ring.shared->foreign_stack_bytes,
                             memory_order_relaxed),
        target->capture->kernel_copy_tested,
    };
    uintptr_t sp = sb_cpu_stack_pointer(context);
    struct sb_handler_stack handler = target->handler_stack;

    forget_stale_protections(target);
    if (sp < handler.low || sp >= handler.high) {
        uintptr_t low = (uintptr_t)context->uc_stack.ss_sp;

        handler = (struct sb_handler_stack){ low, low + context->uc_stack.ss_size, 0 };
    }
    out[0] = sb_stack_span_find(&target->stack, &handler, sp, &rules);
    out[1] = handler.interrupted_sp
                 ? sb_stack_span_find(&target->stack, NULL, handler.interrupted_sp, &rules)
                 : (struct sb_stack_span){ 0 };
}

/* Only deep stacks wait for each other's weight, so that none of it moves to shallow ones. */
static uint64_t weigh_deep_stack(struct sb_target *target, size_t stack_bytes, uint64_t weight_ns)
{
    uint64_t copy_ns = target->copy_ns_per_mib * stack_bytes >> 20;

    weight_ns += target->deep_weight_ns;
    target->deep_weight_ns = weight_ns < copy_ns * DEEP_COPY_SHARE ? weight_ns : 0;
    return weight_ns - target->deep_weight_ns;
}

static void learn_copy_speed(struct sb_target *target, size_t stack_bytes, uint64_t copy_ns)
{
    /* Being preempted says nothing about the speed, so one reading counts only so far. */
    uint64_t ns_per_mib = SB_MIN((copy_ns << 20) / stack_bytes, 2 * target->copy_ns_per_mib);

    target->copy_ns_per_mib = (3 * target->copy_ns_per_mib + ns_per_mib) / 4;
}

/* Returns the record's size. */
static size_t fill_record(const struct sb_target *target, const ucontext_t *context,
                          const struct sb_stack_span spans[SB_SNAPSHOT_STACKS],
                          struct sb_sample_record *record)
{
    const struct sb_capture *capture = target->capture;
    unsigned char *end = (unsigned char *)(record + 1);
    size_t extra_bytes = 0;

    record->tid = target->tid;
    __builtin_memcpy(record->thread_name, target->name, sizeof target->name);
    sb_cpu_save_registers(context, record->registers);
    for (int i = 0; i < SB_SNAPSHOT_STACKS; i++) {
        size_t copied = spans[i].size_bytes ? sb_stack_span_copy(&spans[i], end) : 0;

        if (spans[i].limited && (copied == spans[i].size_bytes))
            record->info.flags |= SB_SAMPLE_FOREIGN_STACK;
        record->stack_address[i] = spans[i].start;
        record->stack_bytes[i] = (uint32_t)copied;
        end += sb_ring_align(copied);
    }
    if (capture->hook)
        extra_bytes = capture->hook(capture->hook_context, end, capture->hook_max_bytes);
    extra_bytes = SB_MIN(extra_bytes, capture->hook_max_bytes);
    record->extra_bytes = (uint32_t)extra_bytes;
    return (size_t)(end - (unsigned char *)record) + extra_bytes;
}

bool sb_target_capture(struct sb_target *target, const ucontext_t *context, uint64_t weight_ns,
                       struct sb_sample_info info)
{
    const struct sb_capture *capture = target->capture;
    const struct sb_ring *ring = &capture->ring;
    struct sb_stack_span spans[SB_SNAPSHOT_STACKS];
    struct sb_ring_slot slot;

    if (weight_ns == 0 || atomic_load_explicit(&ring->shared->paused, memory_order_relaxed))
        return false;
    uint64_t time_ns = sb_vdso_clock_ns(CLOCK_MONOTONIC);
    find_stacks(target, context, spans);
    size_t stack_bytes = sb_ring_align(spans[0].size_bytes) + sb_ring_align(spans[1].size_bytes);
    bool deep = stack_bytes > DEEP_STACK_BYTES;

    if (deep)
        weight_ns = weigh_deep_stack(target, stack_bytes, weight_ns);
    if (weight_ns == 0)
        return false;
    if (!sb_ring_reserve(ring,
                         sizeof(struct sb_sample_record) + stack_bytes + capture->hook_max_bytes,
                         time_ns, &slot)) {
        atomic_fetch_add_explicit(&ring->shared->lost_samples, 1, memory_order_relaxed);
        return false;
    }
    struct sb_sample_record *record = (struct sb_sample_record *)slot.record;
    record->info = info;
    record->weight_ns = weight_ns;
    size_t size_bytes = fill_record(target, context, spans, record);

    if (deep || capture->measure_pauses) {
        uint64_t pause_ns = sb_vdso_clock_ns(CLOCK_MONOTONIC) - time_ns;

        record->info.pause_ns = (uint32_t)SB_MIN(pause_ns, UINT32_MAX);
        if (deep)
            learn_copy_speed(target, stack_bytes, pause_ns);
    }
    slot.wake |= (info.flags & SB_SAMPLE_WANTS_PERF) != 0;
    sb_ring_commit(ring, &slot, SB_RECORD_SAMPLE, size_bytes);
    return true;
}
