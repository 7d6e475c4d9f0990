/* The snapshot that a sampled thread leaves in the ring. */
#include "base/array.h"
#include "capture/cpu.h"
#include "capture/target.h"
#include "capture/vdso_clock.h"

enum {
    DEEP_STACK_BYTES = 64 << 10,
    /* Copying a deep stack takes at most one part in so many of the thread's time. */
    DEEP_COPY_SHARE = 36,
};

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
