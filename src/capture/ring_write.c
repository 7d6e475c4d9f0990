#include "capture/cpu.h"
#include "capture/ring.h"

enum { FUTEX_WAKE_SHARED = 1 };

enum attempt { RESERVED, BUSY, FULL };

static enum attempt try_lane(const struct sb_ring *ring, uint32_t index, size_t bytes,
                             struct sb_ring_slot *slot)
{
    struct sb_lane *lane = &ring->shared->lanes[index];
    uint64_t unlocked = 0;

    if (!atomic_compare_exchange_strong(&lane->locked_at_ns, &unlocked, slot->time_ns))
        return BUSY;
    uint64_t offsets = atomic_load_explicit(&lane->offsets, memory_order_acquire);
    size_t written = (uint32_t)offsets & ~(size_t)(SB_RING_ALIGNMENT - 1);
    if (written != 0 && written == offsets >> 32) {
        atomic_store_explicit(&lane->offsets, 0, memory_order_relaxed);
        written = 0;
    }
    if (written + bytes > sb_ring_lane_bytes(ring, index)) {
        atomic_store_explicit(&lane->locked_at_ns, 0, memory_order_release);
        return FULL;
    }
    slot->lane = lane;
    slot->record = (struct sb_record *)(sb_ring_lane_data(ring, index) + written);
    return RESERVED;
}

static bool reserve_narrow(const struct sb_ring *ring, size_t bytes, struct sb_ring_slot *slot)
{
    uint32_t count = sb_ring_open_lanes(ring);
    uint32_t first = atomic_load_explicit(&ring->shared->first_lane, memory_order_relaxed);

    for (uint32_t step = 0; step < count; step++) {
        uint32_t index = (first + step) % count;
        enum attempt attempt = try_lane(ring, index, bytes, slot);

        if (attempt == RESERVED)
            return true;
        if (attempt == FULL && index + 1 < count) {
            atomic_store_explicit(&ring->shared->first_lane, index + 1, memory_order_relaxed);
            /* Waking costs the writer, so the reader is left to its timer while there is room. */
            slot->wake |= index + 1 >= count / 4;
        }
    }
    return false;
}

static bool reserve_wide(const struct sb_ring *ring, size_t bytes, struct sb_ring_slot *slot)
{
    for (uint32_t index = ring->lane_count - SB_RING_WIDE_LANES; index < ring->usable_lanes;
         index++) {
        if (try_lane(ring, index, bytes, slot) != RESERVED)
            continue;
        size_t end =
            (size_t)((unsigned char *)slot->record - sb_ring_lane_data(ring, index)) + bytes;
        slot->wake = end > SB_RING_WIDE_LANE_BYTES / 4;
        return true;
    }
    return false;
}

bool sb_ring_reserve(const struct sb_ring *ring, size_t max_bytes, uint64_t time_ns,
                     struct sb_ring_slot *out)
{
    size_t bytes = sb_ring_align(max_bytes);

    out->time_ns = time_ns ? time_ns : 1;
    out->wake = false;
    return bytes > SB_RING_LARGE_RECORD_BYTES ? reserve_wide(ring, bytes, out)
                                              : reserve_narrow(ring, bytes, out);
}

void sb_ring_commit(const struct sb_ring *ring, const struct sb_ring_slot *slot, uint32_t type,
                    size_t size_bytes)
{
    struct sb_lane *lane = slot->lane;

    /* The reader takes the lock from a writer that seems to have died. */
    if (atomic_load_explicit(&lane->locked_at_ns, memory_order_relaxed) != slot->time_ns)
        return;
    *slot->record = (struct sb_record){ (uint32_t)size_bytes, type, slot->time_ns };
    atomic_fetch_add_explicit(&lane->offsets, sb_ring_align(size_bytes), memory_order_release);
    atomic_store_explicit(&lane->locked_at_ns, 0, memory_order_release);
    if (slot->wake)
        sb_ring_wake(ring->wakeups);
}

void sb_ring_wake(_Atomic uint32_t *wakeups)
{
    atomic_fetch_add(wakeups, 1);
    SB_SYSCALL(SYS_futex, wakeups, FUTEX_WAKE_SHARED, 1);
}
