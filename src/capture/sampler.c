#include "capture/sampler.h"

#include "capture/cpu.h"
#include "capture/sampler_table.h"
#include "capture/vdso_clock.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

static struct sb_sampler_entry *free_entries;
static uint32_t entry_count;
static uint32_t generation;
/* A child forked by another thread has that thread's stack under the process's id. */
static bool first_thread_is_foreign;

static int take_entry(struct sb_sampler_entry **out)
{
    if (free_entries) {
        *out = free_entries;
        free_entries = free_entries->next_free;
        return 0;
    }
    uint32_t chunk = entry_count / SB_SAMPLER_CHUNK_ENTRIES;
    if (chunk == SB_SAMPLER_CHUNKS)
        return -EAGAIN;
    if (!sb_sampler_chunks[chunk]) {
        void *memory = mmap(NULL, SB_SAMPLER_CHUNK_ENTRIES * sizeof **out, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (memory == MAP_FAILED)
            return -ENOMEM;
        sb_sampler_chunks[chunk] = memory;
    }
    *out = &sb_sampler_chunks[chunk][entry_count % SB_SAMPLER_CHUNK_ENTRIES];
    (*out)->index = entry_count++;
    return 0;
}

int sb_sampler_add(const struct sb_capture *capture, uint32_t tid, uint64_t tag,
                   struct sb_sampler_entry **out)
{
    /* Left empty, it is found by the handler, which runs on the thread. */
    struct sb_thread_stack stack = { 0 };
    struct sb_sampler_entry *entry;

    sb_vdso_clock_init(getauxval(AT_SYSINFO_EHDR));
    int result = sb_signal_take(SB_LIBRARY_SIGNAL, sb_sampler_handle_signal, &sb_sampler_displaced);
    if (result == 0)
        result = take_entry(&entry);
    if (result != 0)
        return result;
    if (tid == (uint32_t)getpid() && !first_thread_is_foreign)
        sb_main_stack_init(&stack);
    generation = generation % INT32_MAX + 1;
    uint64_t ticket = (uint64_t)generation << 32 | entry->index;

    entry->tag = tag;
    entry->known_top = 0;
    entry->offered_stack = NULL;
    entry->ticket = ticket;
    result = sb_target_start(&entry->target, capture, tid, &stack, SB_LIBRARY_SIGNAL,
                             (union sigval){ .sival_ptr = (void *)ticket });
    if (result != 0) {
        sb_sampler_remove(entry);
        return result;
    }
    *out = entry;
    return 0;
}

void sb_sampler_remove(struct sb_sampler_entry *entry)
{
    if (!entry)
        return;
    sb_target_stop(&entry->target);
    for (;;) {
        uint64_t ticket = entry->ticket & ~SB_TICKET_IN_HANDLER;

        if (atomic_compare_exchange_strong(&entry->ticket, &ticket, 0))
            break;
        /* Sleeping, unlike yielding, also lets a thread of lower priority finish. */
        usleep(20);
    }
    entry->next_free = free_entries;
    free_entries = entry;
}

void sb_sampler_set_stack_top(struct sb_sampler_entry *entry, uintptr_t top)
{
    atomic_store_explicit(&entry->known_top, top, memory_order_relaxed);
}

void sb_sampler_offer_signal_stack(struct sb_sampler_entry *entry, void *low, size_t size_bytes)
{
    entry->offered_stack_bytes = size_bytes;
    entry->offered_stack = low;
}

void sb_sampler_after_fork(void)
{
    struct sb_thread_stack main_stack;
    uintptr_t sp = (uintptr_t)__builtin_frame_address(0);

    sb_main_stack_init(&main_stack);
    first_thread_is_foreign = sp < sb_cpu_thread_pointer() || sp >= main_stack.top;
    free_entries = NULL;
    entry_count = 0;
    sb_targets_forget();
}
