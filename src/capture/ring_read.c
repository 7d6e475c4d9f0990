#include "base/array.h"
#include "base/clock.h"
#include "base/prefetch.h"
#include "capture/cpu.h"
#include "capture/ring.h"
#include "capture/vdso_clock.h"

#include <sys/mman.h>

enum { FUTEX_WAIT_UNTIL = 9, FUTEX_ANY_WAKER = -1 };

/* A writer holds a lane for microseconds, or for seconds if it is preempted on an overloaded
 * machine. Longer than this, and it was killed. */
#define ABANDONED_AFTER_NS (30 * SB_NS_PER_S)

struct cursor {
    struct sb_record next;
    uint32_t lane, offset, end;
};

static void mark_read(const struct sb_ring *ring, struct cursor *cursor, uint32_t bytes)
{
    cursor->offset += bytes;
    atomic_fetch_add_explicit(&ring->shared->lanes[cursor->lane].offsets, (uint64_t)bytes << 32,
                              memory_order_release);
}

/* Copies the header at the cursor. A bad one costs the rest of what the lane holds. */
static bool load_next(const struct sb_ring *ring, struct cursor *cursor)
{
    uint32_t left = cursor->end - cursor->offset;

    if (left == 0)
        return false;
    cursor->next = *(const volatile struct sb_record *)(sb_ring_lane_data(ring, cursor->lane) +
                                                        cursor->offset);
    if (cursor->next.size_bytes >= sizeof cursor->next && cursor->next.size_bytes <= left)
        return true;
    mark_read(ring, cursor, left);
    return false;
}

static bool open_lane(const struct sb_ring *ring, uint32_t index, struct cursor *out)
{
    struct sb_lane *lane = &ring->shared->lanes[index];
    uint64_t offsets = atomic_load_explicit(&lane->offsets, memory_order_acquire);

    *out = (struct cursor){ .lane = index, .offset = offsets >> 32, .end = (uint32_t)offsets };
    if (out->offset > out->end || out->end > sb_ring_lane_bytes(ring, index) ||
        (out->offset | out->end) % SB_RING_ALIGNMENT != 0) {
        atomic_store(&lane->offsets, 0);
        return false;
    }
    return load_next(ring, out);
}

/* Fetches the record that follows the cursor's, and the header after that. */
static void prefetch_following(const struct sb_ring *ring, const struct cursor *cursor)
{
    size_t offset = cursor->offset + sb_ring_align(cursor->next.size_bytes);
    const struct sb_record *record = (const void *)(sb_ring_lane_data(ring, cursor->lane) + offset);

    if (offset < cursor->end)
        sb_prefetch(record,
                    SB_MIN((size_t)record->size_bytes + SB_RING_ALIGNMENT, cursor->end - offset));
}

static void unlock_if_abandoned(struct sb_lane *lane, uint64_t now_ns)
{
    uint64_t locked_at_ns = atomic_load_explicit(&lane->locked_at_ns, memory_order_relaxed);
    uint64_t age_ns = locked_at_ns < now_ns ? now_ns - locked_at_ns : locked_at_ns - now_ns;

    if (locked_at_ns != 0 && age_ns > ABANDONED_AFTER_NS)
        atomic_compare_exchange_strong(&lane->locked_at_ns, &locked_at_ns, 0);
}

size_t sb_ring_drain(const struct sb_ring *ring, sb_ring_visitor *visit, void *context)
{
    struct cursor cursors[SB_RING_MAX_LANES];
    size_t count = 0, read_bytes = 0;
    uint64_t start_ns = sb_vdso_clock_ns(CLOCK_MONOTONIC);

    for (uint32_t index = 0; index < ring->usable_lanes; index++) {
        unlock_if_abandoned(&ring->shared->lanes[index], start_ns);
        count += open_lane(ring, index, &cursors[count]);
    }
    uint64_t opened_ns = sb_vdso_clock_ns(CLOCK_MONOTONIC);

    while (count > 0) {
        struct cursor *oldest = cursors;

        for (struct cursor *cursor = cursors + 1; cursor < cursors + count; cursor++)
            if (cursor->next.time_ns < oldest->next.time_ns)
                oldest = cursor;
        /* A record stamped while the lanes were being opened may follow one that was missed, so it
         * waits. A stamp from the future is wrong, and must not block the lane. */
        bool due = oldest->next.time_ns <= start_ns || oldest->next.time_ns > opened_ns;
        if (due) {
            prefetch_following(ring, oldest);
            visit(context, &oldest->next, sb_ring_lane_data(ring, oldest->lane) + oldest->offset);
            read_bytes += oldest->next.size_bytes;
            mark_read(ring, oldest, (uint32_t)sb_ring_align(oldest->next.size_bytes));
        }
        if (!due || !load_next(ring, oldest))
            *oldest = cursors[--count];
    }
    atomic_store_explicit(&ring->shared->first_lane, 0, memory_order_relaxed);
    return read_bytes;
}

void sb_ring_wait(_Atomic uint32_t *wakeups, uint32_t seen, uint64_t deadline_ns)
{
    struct timespec deadline = sb_timespec_from_ns(deadline_ns);

    SB_SYSCALL(SYS_futex, wakeups, FUTEX_WAIT_UNTIL, seen, &deadline, NULL, FUTEX_ANY_WAKER);
}

void sb_ring_trim(const struct sb_ring *ring)
{
    for (uint32_t index = ring->lane_count - SB_RING_WIDE_LANES; index < ring->usable_lanes;
         index++) {
        struct sb_lane *lane = &ring->shared->lanes[index];
        uint64_t unlocked = 0;

        if (lane->offsets == 0 ||
            !atomic_compare_exchange_strong(&lane->locked_at_ns, &unlocked,
                                            sb_vdso_clock_ns(CLOCK_MONOTONIC)))
            continue;
        uint64_t offsets = lane->offsets;
        if ((uint32_t)offsets == offsets >> 32) {
            madvise(sb_ring_lane_data(ring, index), SB_RING_WIDE_LANE_BYTES, MADV_DONTNEED);
            lane->offsets = 0;
        }
        lane->locked_at_ns = 0;
    }
}
