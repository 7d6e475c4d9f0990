/* The readers: the recorder through the agent, and the program's own library. They share one
 * sampling. A sample's id is a serial number, and in its low bits the readers that took it. */
#include "base/array.h"
#include "capture/cpu.h"
#include "capture/process_memory.h"
#include "heap/heap.h"

enum { RELEASE_ATTEMPTS = 4 };

static _Atomic uint64_t next_id = 1 << SB_OUTLET_SLOTS;

bool sb_heap_connect(enum sb_outlet_slot slot, const struct sb_event_outlet *outlet)
{
    struct sb_heap_process *process = sb_process_memory(sb_heap_process, sizeof *process);

    if (!process)
        return false;
    sb_heap_process = process;
    process->readers[slot].first_id = next_id;
    process->readers[slot].outlet = outlet;
    return true;
}

/* Requires: the lock. */
static void pay_what_fits(struct sb_heap_reader *reader)
{
    struct sb_heap_list *owed = &reader->owed;

    while (owed->count > 0) {
        size_t count = SB_MIN(owed->count, (size_t)SB_RELEASES_PER_RECORD);

        if (!reader->outlet->release((struct sb_release *)owed->items + owed->count - count, count))
            break;
        owed->count -= count;
    }
    reader->is_owed = owed->count > 0;
}

static void settle_with(struct sb_heap_reader *reader, const struct sb_release *more)
{
    uint64_t signal_mask = sb_heap_lock();

    if (more && sb_heap_list_reserve(&reader->owed, sizeof *more, 1))
        ((struct sb_release *)reader->owed.items)[reader->owed.count++] = *more;
    pay_what_fits(reader);
    sb_heap_unlock(signal_mask);
}

struct sb_event_pace sb_heap_pace(bool keeps_up)
{
    struct sb_heap_process *process = sb_heap_process;
    struct sb_event_pace chosen = { 0 };
    unsigned crowding = 0;

    for (int slot = 0; process && slot < SB_OUTLET_SLOTS; slot++) {
        struct sb_heap_reader *reader = &process->readers[slot];
        const struct sb_event_outlet *outlet = reader->outlet;

        if (!outlet)
            continue;
        struct sb_event_pace pace = outlet->pace(SB_FAMILY_HEAP);

        if (pace.interval == 0)
            continue;
        if (pace.interval == 1 && pace.crowding && keeps_up && outlet->wait())
            pace.crowding = 0;
        if (reader->is_owed && pace.crowding < SB_MAX_CROWDING)
            settle_with(reader, NULL);
        crowding = SB_MAX(crowding, pace.crowding);
        if (chosen.interval == 0 || pace.interval < chosen.interval)
            chosen = pace;
    }
    chosen.crowding = crowding;
    return chosen;
}

bool sb_heap_is_in_ring(const void *address)
{
    const struct sb_heap_process *process = sb_heap_process;

    for (int slot = 0; process && slot < SB_OUTLET_SLOTS; slot++)
        if (process->readers[slot].outlet &&
            process->readers[slot].outlet->is_in_ring(SB_FAMILY_HEAP, address))
            return true;
    return false;
}

/* The reader knows the wrappers' frames by the module of the first one, which is this. */
__attribute__((noinline)) uint64_t sb_heap_write(enum sb_subject_kind kind, size_t size_bytes,
                                                 uint64_t interval_bytes)
{
    const struct sb_event_subject subject = {
        atomic_fetch_add_explicit(&next_id, 1 << SB_OUTLET_SLOTS, memory_order_relaxed),
        { size_bytes },
        kind
    };
    static const uint64_t no_registers[SB_REG_COUNT];
    uint64_t registers[SB_REG_COUNT] = { 0 }, takers = 0;

    sb_cpu_save_caller(registers);
    for (int slot = 0; slot < SB_OUTLET_SLOTS; slot++) {
        const struct sb_event_outlet *outlet = sb_heap_process->readers[slot].outlet;
        struct sb_event_thread *thread = &sb_heap_thread.known[slot];

        /* If there is no room for the stack, the totals are still worth having. */
        if (outlet &&
            (outlet->write(SB_FAMILY_HEAP, thread, registers, &subject, interval_bytes) ||
             outlet->write(SB_FAMILY_HEAP, thread, no_registers, &subject, interval_bytes)))
            takers |= 1U << slot;
    }
    return takers ? subject.id | takers : 0;
}

/* A release that is lost would show as a leak. So the thread waits for room, and if the reader has
 * stalled, the release is kept until that is back. */
static void send_release(struct sb_heap_reader *reader, const struct sb_release *release)
{
    const struct sb_event_outlet *outlet = reader->outlet;

    for (int attempt = 0; attempt < RELEASE_ATTEMPTS; attempt++) {
        if (outlet->release(release, 1)) {
            if (reader->is_owed && outlet->pace(SB_FAMILY_HEAP).interval)
                settle_with(reader, NULL);
            return;
        }
        if (sb_heap_thread.is_ignored || !outlet->wait())
            break;
    }
    settle_with(reader, release);
}

void sb_heap_release(uint64_t id, uint64_t size_bytes)
{
    const struct sb_release release = { id >> SB_OUTLET_SLOTS << SB_OUTLET_SLOTS, size_bytes };

    for (int slot = 0; slot < SB_OUTLET_SLOTS; slot++) {
        struct sb_heap_reader *reader = &sb_heap_process->readers[slot];

        if (id & 1U << slot && reader->outlet && release.id >= reader->first_id)
            send_release(reader, &release);
    }
}

__attribute__((destructor)) static void pay_at_exit(void)
{
    sb_heap_pace(false);
}
