#include "capture/cpu.h"
#include "capture/sampler_table.h"

/* How far below its thread pointer a thread's own stack may reach. */
enum {
    THREAD_STACK_MAX_BYTES = 256 << 20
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
    update_stack(entry);
    sb_target_capture(&entry->target, context, sb_target_weigh_timer(&entry->target, info),
                      (struct sb_sample_info){ .tag = entry->tag });
    atomic_store_explicit(&entry->ticket, ticket, memory_order_release);
}
