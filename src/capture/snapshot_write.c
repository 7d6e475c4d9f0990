#include "capture/snapshot_write.h"

#include "base/array.h"
#include "capture/cpu.h"
#include "capture/go_thread.h"
#include "capture/host.h"
#include "capture/messages.h"
#include "capture/module_table.h"
#include "capture/python/frames.h"
#include "capture/vdso_clock.h"

#include <sys/prctl.h>

enum {
    DEEP_STACK_BYTES = 64 << 10,
    /* Copying a deep stack takes at most one part in so many of the thread's time. */
    DEEP_COPY_SHARE = 36,
    PAGE_MIN_BYTES = 4096,
    CONTEXT_MIN_BYTES = 512,
    SIGNAL_FRAME_MAX_BYTES = 16 << 10,
    /* The kernel maps nothing else within 128 MiB of the top of the first stack. */
    MAIN_STACK_GAP_BYTES = 120 << 20,
    STACK_MAX_BYTES = 1 << 30,
    NARROWED_COPY_BYTES = 32 << 10,
};

struct request {
    const uint64_t *registers;
    const stack_t *signal_stack; /* as the kernel or a context shows it */
    const struct sb_event_type *event;
    uint64_t value;
    uint32_t flags;
    const struct sb_event_subject *subject; /* of an event */
};

/* Inside a handler on an alternate stack, finds the SP that it interrupted, or 0. The context that
 * says so is the topmost one there, and is known by its copy of that stack's bounds. */
static uintptr_t find_interrupted_sp(struct sb_stack_bounds stack, uintptr_t sp)
{
    uintptr_t lowest =
        stack.high - sp > SIGNAL_FRAME_MAX_BYTES ? stack.high - SIGNAL_FRAME_MAX_BYTES : sp;

    for (uintptr_t at = lowest; at < stack.high + PAGE_MIN_BYTES - 8; at += PAGE_MIN_BYTES)
        if (!sb_is_readable(SB_MIN(at, stack.high - 8)))
            return 0;
    for (uintptr_t at = (stack.high - CONTEXT_MIN_BYTES) & ~(uintptr_t)7; at >= lowest; at -= 8) {
        const ucontext_t *outer = (const ucontext_t *)at;

        if (outer->uc_stack.ss_sp == (void *)stack.low &&
            outer->uc_stack.ss_size == stack.high - stack.low)
            return sb_cpu_stack_pointer(outer);
    }
    return 0;
}

/* A stack has no holes, so it reaches down to `sp` if all that lies between can be read. */
static struct sb_stack_bounds learn_own_stack(struct sb_target *target, uintptr_t sp)
{
    struct sb_stack_bounds *stack = &target->stack;
    uintptr_t main_top = sb_host.main_stack_top;

    if (sp < main_top && main_top - sp < MAIN_STACK_GAP_BYTES && stack->high != main_top)
        *stack = (struct sb_stack_bounds){ main_top - MAIN_STACK_GAP_BYTES, main_top };
    else if (!stack->high)
        stack->low = stack->high = target->thread_pointer;
    if (sp < stack->low && sp > target->foreign_below && stack->high - sp < STACK_MAX_BYTES) {
        uintptr_t end = sb_readable_end(sp, stack->low);

        if (end < stack->low)
            target->foreign_below = end + PAGE_MIN_BYTES - 1;
        else
            stack->low = sp & ~(uintptr_t)(PAGE_MIN_BYTES - 1);
    }
    return *stack;
}

static void read_for_go(void *target, uint64_t address, size_t size_bytes, void *out)
{
    sb_stack_span_copy(&(struct sb_stack_span){ address, size_bytes, false },
                       ((struct sb_target *)target)->tid, out);
}

static bool find_go_thread(struct sb_target *target, const struct request *request, uintptr_t sp,
                           struct sb_go_thread *out)
{
    static struct sb_go_search search;

    return sb_module_table.has_go &&
           sb_go_thread_find(&(struct sb_go_query){ &search, request->registers, sp,
                                                    target->thread_pointer, read_for_go, target },
                             out);
}

static void find_stacks(struct sb_target *target, const struct request *request,
                        struct sb_stack_span out[SB_SNAPSHOT_STACKS], struct sb_go_switch *out_go)
{
    const struct sb_ring *ring = &target->capture->ring;
    const struct sb_signal_stack *ours = sb_signal_stack_of(request->signal_stack);
    size_t foreign_bytes =
        atomic_load_explicit(&sb_ring_settings(ring)->foreign_stack_bytes, memory_order_relaxed);
    uintptr_t sp = request->registers[SB_REG_SP];
    struct sb_stack_bounds alternate = sb_bounds_of(request->signal_stack);

    if (!target->thread_pointer)
        target->thread_pointer = sb_cpu_untrusted_thread_pointer();
    if (ours && !sb_stack_bounds_hold(alternate, sp))
        alternate = sb_bounds_of(&ours->program);

    bool is_in_handler = sb_stack_bounds_hold(alternate, sp);
    uintptr_t own_sp = is_in_handler ? find_interrupted_sp(alternate, sp) : sp;
    bool is_known = ours && ours->thread.high;
    /* The context that a program's handler is given does not lead to our stack. */
    if (is_known)
        target->stack = ours->thread;
    struct sb_go_thread go;
    bool is_go = find_go_thread(target, request, own_sp, &go);
    bool is_on_goroutine = is_go && go.state.place == SB_GO_ON_GOROUTINE;
    struct sb_stack_bounds own = is_on_goroutine ? go.goroutine
                                 : is_known      ? ours->thread
                                                 : learn_own_stack(target, own_sp);

    out[0] = sb_stack_span_find(is_in_handler ? alternate : own, sp, foreign_bytes);
    out[1] = (struct sb_stack_span){ 0 };
    out[2] = sb_stack_span_find(own, is_in_handler ? own_sp : 0, foreign_bytes);
    out_go->place = SB_GO_UNKNOWN;
    if (is_go) {
        /* Go knows little of the stack of a thread that C has started. */
        if (is_on_goroutine)
            go.other = is_known ? ours->thread : learn_own_stack(target, go.state.system_sp);
        *out_go = go.state;
        out[1] = sb_stack_span_find(go.other, is_on_goroutine ? go.state.system_sp : go.other.low,
                                    foreign_bytes);
    }
    for (int i = 0; sb_ring_is_narrowed(ring) && i < SB_SNAPSHOT_STACKS; i++)
        out[i].size_bytes = SB_MIN(out[i].size_bytes, (size_t)NARROWED_COPY_BYTES);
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

/* A call runs just below its own SP, so that page needs no test. It often holds the whole stack. */
static size_t copy_stack(const struct sb_target *target, const struct request *request,
                         struct sb_stack_span span, unsigned char *out)
{
    uintptr_t sp = request->registers[SB_REG_SP], page_end = (sp | (PAGE_MIN_BYTES - 1)) + 1;
    size_t sure_bytes = 0;

    if (request->event && !span.is_foreign && sp - span.start < span.size_bytes) {
        sure_bytes = SB_MIN(page_end - span.start, span.size_bytes);
        sb_cpu_copy(out, (const void *)span.start, sure_bytes);
        span.start += sure_bytes;
        span.size_bytes -= sure_bytes;
    }
    return sure_bytes +
           (span.size_bytes ? sb_stack_span_copy(&span, target->tid, out + sure_bytes) : 0);
}

/* Returns the record's size. */
static size_t fill_record(const struct sb_target *target, const struct request *request,
                          const struct sb_stack_span spans[SB_SNAPSHOT_STACKS], bool has_python,
                          uint64_t stamp_ns, struct sb_sample_record *record)
{
    unsigned char *end = (unsigned char *)(record + 1);

    record->tid = target->tid;
    __builtin_memcpy(record->thread_name, target->name, sizeof target->name);
    for (int i = 0; i < SB_REG_COUNT; i++)
        ((volatile uint64_t *)record->registers)[i] = request->registers[i];
    for (int i = 0; i < SB_SNAPSHOT_STACKS; i++) {
        size_t copied = copy_stack(target, request, spans[i], end);

        if (spans[i].is_foreign && copied == spans[i].size_bytes)
            record->info.flags |= SB_SAMPLE_FOREIGN_STACK;
        record->stack_address[i] = spans[i].start;
        record->stack_bytes[i] = (uint32_t)copied;
        end += sb_ring_align(copied);
    }
    size_t extra_bytes =
        sb_hooks_run(&target->capture->hooks, target->tid, target->thread_pointer, end);
    if (has_python)
        extra_bytes = sb_python_capture_self(&target->capture->hooks.python_reader, stamp_ns,
                                             target->tid, target->thread_pointer, end, extra_bytes);
    record->extra_bytes = (uint32_t)extra_bytes;
    end += extra_bytes;
    if (request->event) {
        __builtin_memcpy(end, request->event, sizeof *request->event);
        end += sizeof *request->event;
        __builtin_memcpy(end, request->subject, sizeof *request->subject);
        end += sizeof *request->subject;
    }
    return (size_t)(end - (unsigned char *)record);
}

static bool write_snapshot(struct sb_target *target, const struct request *request)
{
    struct sb_capture *capture = target->capture;
    struct sb_stack_span spans[SB_SNAPSHOT_STACKS];
    struct sb_go_switch go;
    struct sb_ring_slot slot;
    uint32_t epoch = capture->sends_modules ? sb_module_table.epoch : 0;
    bool has_modules = epoch == capture->epoch_sent || (epoch = sb_capture_send_image(capture));
    uint64_t time_ns = sb_vdso_clock_ns(CLOCK_MONOTONIC), value = request->value;

    find_stacks(target, request, spans, &go);
    size_t stack_bytes = sb_ring_align(spans[0].size_bytes) + sb_ring_align(spans[1].size_bytes) +
                         sb_ring_align(spans[2].size_bytes);
    bool is_deep =
        stack_bytes > DEEP_STACK_BYTES && !(request->flags & (SB_SAMPLE_EVENT | SB_SAMPLE_RELAYED));
    if (is_deep && (value = weigh_deep_stack(target, stack_bytes, value)) == 0)
        return false;

    bool has_python = sb_module_table.has_python;
    size_t max_bytes = sizeof(struct sb_sample_record) + stack_bytes + sizeof *request->event +
                       sizeof *request->subject +
                       (capture->hooks.count || has_python ? SB_EXTRA_MAX_BYTES : 0);
    if (!has_modules || !sb_ring_reserve(&capture->ring, max_bytes, time_ns, &slot)) {
        sb_ring_settings(&capture->ring)->lost_samples++;
        return false;
    }
    struct sb_sample_record *record = (struct sb_sample_record *)slot.record;
    record->info = (struct sb_sample_info){ sb_image_tag(capture->image.id, epoch), request->flags,
                                            0, target->lapse };
    record->value = value;
    record->go.place = SB_GO_UNKNOWN;
    if (go.place != SB_GO_UNKNOWN)
        record->go = go;
    size_t size_bytes = fill_record(target, request, spans, has_python, time_ns, record);

    if (is_deep || capture->measures_pauses) {
        uint64_t pause_ns = sb_vdso_clock_ns(CLOCK_MONOTONIC) - time_ns;

        record->info.pause_ns = (uint32_t)SB_MIN(pause_ns, UINT32_MAX);
        if (is_deep)
            learn_copy_speed(target, stack_bytes, pause_ns);
    }
    slot.wake |= (request->flags & SB_SAMPLE_WANTS_PERF) != 0;
    sb_ring_commit(&capture->ring, &slot, SB_RECORD_SAMPLE, size_bytes);
    if (has_python)
        sb_python_note_committed(time_ns);
    return true;
}

bool sb_target_write_interrupted(struct sb_target *target, const ucontext_t *context,
                                 uint64_t weight_ns, uint32_t flags)
{
    uint64_t registers[SB_REG_COUNT];

    if (!target->name[0])
        SB_SYSCALL(SYS_prctl, PR_GET_NAME, target->name);
    sb_cpu_save_registers(context, registers);
    return write_snapshot(
        target, &(struct request){ registers, &context->uc_stack, NULL, weight_ns, flags, NULL });
}

bool sb_target_write_event(struct sb_target *target, const uint64_t registers[SB_REG_COUNT],
                           const struct sb_event_type *event,
                           const struct sb_event_subject *subject, uint64_t value)
{
    static const struct sb_event_subject none;
    stack_t signal_stack = { 0 };

    if (!target->name[0])
        SB_SYSCALL(SYS_prctl, PR_GET_NAME, target->name);
    /* Wrappers take samples often, and seldom in a handler on an alternate stack. */
    if (!subject || !sb_stack_bounds_hold(target->stack, registers[SB_REG_SP]))
        SB_SYSCALL(SYS_sigaltstack, NULL, &signal_stack);
    return write_snapshot(target, &(struct request){ registers, &signal_stack, event, value,
                                                     SB_SAMPLE_EVENT, subject ?: &none });
}
