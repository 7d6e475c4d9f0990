/* The ring carries records from signal handlers, in any number of threads and processes, to one
 * reader. It is a row of lanes. A writer locks the first lane with room, or gives up: it never
 * waits. A lane starts over once it has been read, so only the pages in use are ever touched.
 *
 * The reader trusts nothing in the shared memory. */
#ifndef SB_CAPTURE_RING_H
#define SB_CAPTURE_RING_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    SB_RING_ALIGNMENT = 64,
    SB_RING_LANE_BYTES = 256 << 10,
    /* Records above SB_RING_LARGE_RECORD_BYTES go to the two wide lanes. */
    SB_RING_LARGE_RECORD_BYTES = 128 << 10,
    SB_RING_WIDE_LANES = 2,
    SB_RING_WIDE_LANE_BYTES = 9 << 20,
    /* These stay untouched unless there are many threads, which may starve the reader of CPU time
     * and be preempted while they hold a lane. */
    SB_RING_SPARE_LANES = 104,
    SB_RING_THREADS_PER_SPARE_LANE = 8,
    SB_RING_MAX_LANES = 1024,
    SB_RING_SETTINGS_BYTES = 2048,
    SB_RING_ANNEX_BYTES = 48 << 10,
};

struct sb_record {
    uint32_t size_bytes; /* this header included */
    uint32_t type;
    uint64_t time_ns;
};

struct sb_lane {
    _Alignas(64) _Atomic uint64_t locked_at_ns; /* 0 if no one is writing */
    _Atomic uint64_t offsets;                   /* low half: written up to; high half: read up to */
};

struct sb_ring_shared {
    _Atomic uint32_t first_lane;   /* those before it have filled since the last drain */
    _Atomic uint32_t wakeups;      /* a futex */
    _Atomic uint32_t most_threads; /* that one process has had */
    _Alignas(64) unsigned char settings[SB_RING_SETTINGS_BYTES]; /* the creator's to define */
    struct sb_lane lanes[];
};

/* One process's private view. */
struct sb_ring {
    struct sb_ring_shared *shared;
    unsigned char *data;
    _Atomic uint32_t *wakeups; /* its own, unless one reader waits for several rings */
    size_t size_bytes;
    uint32_t lane_count;           /* the wide ones, which come last, included */
    _Atomic uint32_t usable_lanes; /* fewer once the view is shrunk */
};

size_t sb_ring_usual_size_bytes(void);

/* These three return 0 or a negative errno. */

/* A ring in this process's private memory. */
int sb_ring_init(struct sb_ring *ring);

/* A ring that other processes of this user can attach by `*out_id`. It is System V shared memory,
 * which takes no descriptor, no /proc and no /tmp, and goes away with its last process. */
int sb_ring_init_shared(struct sb_ring *ring, size_t size_bytes, int *out_id);

/* `*out_creator_pid` is 0 if the creator is outside this process's PID namespace. */
int sb_ring_attach(struct sb_ring *ring, int id, int *out_creator_pid);

void sb_ring_deinit(struct sb_ring *ring);

/* Under a tight limit on its address space, a process keeps only the first few lanes. The first
 * call sends writers there; the second, once none can be in another lane, unmaps the rest. */
void sb_ring_narrow(struct sb_ring *ring);
void sb_ring_unmap_unusable(struct sb_ring *ring);

/* Shared memory for the creator to define, which is not touched unless it is used. */
static inline void *sb_ring_annex(const struct sb_ring *ring)
{
    return ring->data - SB_RING_ANNEX_BYTES;
}

static inline bool sb_ring_is_wide(const struct sb_ring *ring, uint32_t lane)
{
    return lane >= ring->lane_count - SB_RING_WIDE_LANES;
}

static inline bool sb_ring_is_narrowed(const struct sb_ring *ring)
{
    return ring->usable_lanes < ring->lane_count;
}

/* How many of the narrow lanes writers may use. */
static inline uint32_t sb_ring_open_lanes(const struct sb_ring *ring)
{
    uint32_t spare = atomic_load_explicit(&ring->shared->most_threads, memory_order_relaxed) /
                     SB_RING_THREADS_PER_SPARE_LANE;

    if (sb_ring_is_narrowed(ring))
        return ring->usable_lanes;
    return ring->lane_count - SB_RING_WIDE_LANES -
           (spare < SB_RING_SPARE_LANES ? SB_RING_SPARE_LANES - spare : 0);
}

static inline uint32_t sb_ring_lane_bytes(const struct sb_ring *ring, uint32_t lane)
{
    return sb_ring_is_wide(ring, lane) ? SB_RING_WIDE_LANE_BYTES : SB_RING_LANE_BYTES;
}

static inline unsigned char *sb_ring_lane_data(const struct sb_ring *ring, uint32_t lane)
{
    size_t wide_before = lane == ring->lane_count - 1 ? 1 : 0;

    return ring->data + (lane - wide_before) * SB_RING_LANE_BYTES +
           wide_before * SB_RING_WIDE_LANE_BYTES;
}

static inline size_t sb_ring_align(size_t bytes)
{
    return (bytes + SB_RING_ALIGNMENT - 1) & ~(size_t)(SB_RING_ALIGNMENT - 1);
}

/* Writing. All of it is async-signal-safe. */

struct sb_ring_slot {
    struct sb_record *record;
    struct sb_lane *lane;
    uint64_t time_ns;
    bool wake; /* whether committing wakes the reader; a writer may set it */
};

/* Finds room for a record of at most `max_bytes`. Returns false if there is none. */
bool sb_ring_reserve(const struct sb_ring *ring, size_t max_bytes, uint64_t time_ns,
                     struct sb_ring_slot *out);

/* Publishes the record, or withdraws it if `size_bytes` is 0. */
void sb_ring_commit(const struct sb_ring *ring, const struct sb_ring_slot *slot, uint32_t type,
                    size_t size_bytes);

void sb_ring_wake(_Atomic uint32_t *wakeups);

/* Reading. One thread at a time. */

/* `header` is a checked copy. `bytes` is the whole record, in memory that a writer may scribble on,
 * valid during the call. */
typedef void sb_ring_visitor(void *context, const struct sb_record *header, const void *bytes);

/* Visits, in time order, the records stamped before this call. Returns the bytes read. */
size_t sb_ring_drain(const struct sb_ring *ring, sb_ring_visitor *visit, void *context);

/* Sleeps until `deadline_ns`, a signal, or a wake-up after `seen` was read from `wakeups`. */
void sb_ring_wait(_Atomic uint32_t *wakeups, uint32_t seen, uint64_t deadline_ns);

/* Gives the pages of the idle wide lanes of a private ring back to the kernel. */
void sb_ring_trim(const struct sb_ring *ring);

#endif
