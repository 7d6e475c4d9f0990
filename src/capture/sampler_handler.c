#include "capture/cpu.h"
#include "capture/sampler_table.h"

enum {
    /* How far below its thread pointer a thread's own stack may reach. */
    THREAD_STACK_MAX_BYTES = 256 << 20,
    PAGE_MIN_BYTES = 4096,
    CONTEXT_MIN_BYTES = 512,
    SIGNAL_FRAME_MAX_BYTES = 16 << 10,
    SMALL_SIGNAL_STACK_BYTES = 32 << 10,
    SAMPLES_BETWEEN_HANDLER_CHECKS = 64,
};

struct sb_sampler_entry *_Atomic sb_sampler_chunks[SB_SAMPLER_CHUNKS];
struct sb_signal_action sb_sampler_displaced;

static struct sb_sampler_entry *find_entry(const siginfo_t *info)
{
    uint32_t index = (uint32_t)(uintptr_t)info->si_value.sival_ptr;

    if (info->si_code != SI_TIMER || index >= SB_SAMPLER_CHUNKS * SB_SAMPLER_CHUNK_ENTRIES)
        return NULL;
    struct sb_sampler_entry *chunk = sb_sampler_chunks[index / SB_SAMPLER_CHUNK_ENTRIES];
    return chunk ? &chunk[index % SB_SAMPLER_CHUNK_ENTRIES] : NULL;
}

static void update_stack(struct sb_sampler_entry *entry)
{
    struct sb_thread_stack *stack = &entry->target.stack;
    uintptr_t known_top = atomic_load_explicit(&entry->known_top, memory_order_relaxed);

    if (stack->top == 0)
        sb_thread_stack_init(stack, sb_cpu_thread_pointer(), THREAD_STACK_MAX_BYTES);
    if (known_top > stack->readable && known_top < stack->top)
        stack->top = known_top;
}

/* Inside a handler of the program on an alternate stack, finds the stack that it interrupted. The
 * context that says so is the topmost one there, and is known by its copy of that stack's bounds.
 */
static struct sb_handler_stack find_handler_stack(const ucontext_t *context)
{
    uintptr_t sp = sb_cpu_stack_pointer(context), low = (uintptr_t)context->uc_stack.ss_sp;
    uintptr_t high = low + context->uc_stack.ss_size;

    if (sp < low || sp >= high)
        return (struct sb_handler_stack){ 0 };
    uintptr_t lowest = high - sp > SIGNAL_FRAME_MAX_BYTES ? high - SIGNAL_FRAME_MAX_BYTES : sp;
    for (uintptr_t at = lowest; at < high + PAGE_MIN_BYTES - 8; at += PAGE_MIN_BYTES)
        if (!sb_is_readable(at < high - 8 ? at : high - 8))
            return (struct sb_handler_stack){ 0 };
    for (uintptr_t at = (high - CONTEXT_MIN_BYTES) & ~(uintptr_t)7; at >= lowest; at -= 8) {
        const ucontext_t *outer = (const ucontext_t *)at;

        if (outer->uc_stack.ss_sp == (void *)low && outer->uc_stack.ss_size == high - low)
            return (struct sb_handler_stack){ low, high, sb_cpu_stack_pointer(outer) };
    }
    return (struct sb_handler_stack){ 0 };
}

/* The kernel installs the context's signal stack as the handler returns. */
static void adopt_signal_stack(struct sb_sampler_entry *entry, ucontext_t *context)
{
    void *low = atomic_exchange(&entry->offered_stack, NULL);

    if (low && context->uc_stack.ss_size == 0)
        context->uc_stack = (stack_t){ .ss_sp = low, .ss_size = entry->offered_stack_bytes };
}

/* On a small alternate stack, a handler of the program may leave no room for our signal frame. */
static void protect_program_handlers(const struct sb_sampler_entry *entry, int number,
                                     const ucontext_t *context)
{
    size_t stack_bytes = context->uc_stack.ss_size;

    if (stack_bytes > 0 && stack_bytes < SMALL_SIGNAL_STACK_BYTES &&
        entry->target.tick_count % SAMPLES_BETWEEN_HANDLER_CHECKS == 0)
        sb_signal_keep_off_alternate_stacks(number);
}

void sb_sampler_handle_signal(int number, siginfo_t *info, void *context)
{
    struct sb_sampler_entry *entry = find_entry(info);
    uint64_t ticket = (uintptr_t)info->si_value.sival_ptr;

    if (!entry) {
        sb_signal_forward(&sb_sampler_displaced, number, info, context)(number, info, context);
        return;
    }
    if (!atomic_compare_exchange_strong(&entry->ticket, &ticket, ticket | SB_TICKET_IN_HANDLER))
        return;
    protect_program_handlers(entry, number, context);
    update_stack(entry);
    entry->target.handler_stack = find_handler_stack(context);
    sb_target_capture(&entry->target, context, sb_target_weigh_timer(&entry->target, info),
                      (struct sb_sample_info){ .tag = entry->tag });
    adopt_signal_stack(entry, context);
    atomic_store_explicit(&entry->ticket, ticket, memory_order_release);
}
