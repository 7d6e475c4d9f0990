/* Each thread counts bytes down from an exponential draw with mean R, so a block of S bytes is
 * picked with probability 1 - exp(-S/R), whatever came before it. A sample carries the R of its own
 * draw. R can therefore change at any time, and the reader's estimate stays unbiased. */
#include "base/array.h"
#include "base/clock.h"
#include "heap/heap.h"

enum {
    /* How often a thread asks whether a reader has come. */
    IDLE_COUNTDOWN_BYTES = 64 << 10,

    /* A recording begins with every block. Its interval then grows to the default, which it reaches
     * after 64 MiB, so that a small program gets hundreds of samples too. */
    EXACT_SAMPLES = 256,
    SAMPLES_PER_DOUBLING = 128,
    LEAST_GROWN_INTERVAL_BYTES = 256,

    FRACTION_BITS = 24,
};

/* At the default interval, a thread's samples are on average at least so far apart, and further if
 * its stack takes long to copy. */
#define SAMPLE_SPACING_NS (25 * SB_NS_PER_US)
#define SPACING_NS_PER_STACK_BYTE 2
#define BUSY_NS_PER_DOUBLING (2 * SB_NS_PER_MS)

#define MAX_INTERVAL_BYTES (UINT64_C(1) << 36)

struct interval {
    uint64_t bytes;      /* 0 if nobody reads */
    uint64_t calm_bytes; /* what it would be without the overload */
    uint64_t now_ns;
    bool is_spaced;
};

static uint64_t doubled(uint64_t bytes, uint64_t times, uint64_t limit)
{
    return times >= 40 || bytes > limit >> times ? limit : bytes << times;
}

static struct interval choose_interval(const struct sb_heap_thread *thread)
{
    const struct sb_event_pace pace = sb_heap_pace(!thread->is_ignored);
    struct interval interval = { pace.interval, pace.interval, pace.now_ns, false };
    /* An ignored thread did not wait, but its next block, which may be the program's, will. */
    uint64_t doublings = thread->is_ignored && pace.interval == 1 ? 0 : pace.crowding;

    if (pace.interval == 0)
        return interval;
    if (pace.is_default && pace.count < EXACT_SAMPLES)
        interval.calm_bytes = 1;
    else if (pace.is_default)
        interval.calm_bytes =
            doubled(LEAST_GROWN_INTERVAL_BYTES, (pace.count - EXACT_SAMPLES) / SAMPLES_PER_DOUBLING,
                    pace.interval);
    interval.is_spaced = pace.is_default && interval.calm_bytes == pace.interval;
    if (interval.is_spaced && thread->busy_until_ns > pace.now_ns)
        doublings += (thread->busy_until_ns - pace.now_ns) / BUSY_NS_PER_DOUBLING;
    interval.bytes = doublings ? doubled(SB_MAX(interval.calm_bytes, LEAST_GROWN_INTERVAL_BYTES),
                                         doublings, MAX_INTERVAL_BYTES)
                               : interval.calm_bytes;
    return interval;
}

static uint64_t next_random(struct sb_heap_thread *thread, uint64_t now_ns)
{
    /* The time keeps threads, and the children of one process, from drawing alike. */
    uint64_t bits = (thread->random += UINT64_C(0x9e3779b97f4a7c15) + now_ns) ^ (uintptr_t)thread;

    bits = (bits ^ bits >> 32) * UINT64_C(0xd6e8feb86659fd93);
    bits = (bits ^ bits >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return bits ^ bits >> 32;
}

/* -ln(bits / 2^64) in fixed point. Floating point would raise the program's "inexact" flag. */
static uint64_t negative_logarithm(uint64_t bits)
{
    const uint64_t ln_2 = UINT64_C(0xb17217f8); /* times 2^32 */
    unsigned zeros = (unsigned)__builtin_clzll(bits | 1);
    uint64_t mantissa = (bits | 1) << zeros >> 32, fraction = 0;

    /* The mantissa lies in [1, 2). Each squaring moves one binary digit of its logarithm out. */
    for (int digit = 0; digit < FRACTION_BITS; digit++) {
        mantissa *= mantissa;
        uint64_t overflow = mantissa >> 63;

        fraction = 2 * fraction + overflow;
        mantissa >>= 31 + overflow;
    }
    return (((zeros + UINT64_C(1)) << FRACTION_BITS) - fraction) * ln_2 >> 32;
}

static uint64_t draw_distance(struct sb_heap_thread *thread, const struct interval *interval)
{
    if (interval->bytes <= 1)
        return 0;
    unsigned __int128 scaled = negative_logarithm(next_random(thread, interval->now_ns));

    return (uint64_t)(scaled * interval->bytes >> FRACTION_BITS);
}

/* Under overload the thread looks up early, to learn when that is over. As the distribution has no
 * memory, it may then drop the rest of the distance and draw again. */
static void start_countdown(struct sb_heap_thread *thread, const struct interval *interval)
{
    uint64_t distance = interval->bytes ? draw_distance(thread, interval) : IDLE_COUNTDOWN_BYTES;
    uint64_t reach = interval->bytes > interval->calm_bytes
                         ? SB_MAX(interval->calm_bytes, IDLE_COUNTDOWN_BYTES)
                         : UINT64_MAX;

    thread->interval = interval->bytes;
    thread->countdown = SB_MIN(distance, reach);
    thread->beyond = distance - thread->countdown;
}

static uint64_t spacing_ns(const struct sb_heap_thread *thread)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    uint64_t stack_bytes = 0;

    for (int slot = 0; slot < SB_OUTLET_SLOTS; slot++)
        if (sb_stack_bounds_hold(thread->known[slot].stack, here))
            stack_bytes = SB_MIN(thread->known[slot].stack.high - here, SB_STACK_MAX_COPY_BYTES);
    return SB_MAX(SAMPLE_SPACING_NS, stack_bytes * SPACING_NS_PER_STACK_BYTE);
}

static uint64_t take_sample(const struct interval *current, enum sb_subject_kind kind,
                            size_t size_bytes, uint64_t drawn_interval_bytes)
{
    struct sb_heap_thread *thread = &sb_heap_thread;

    if (current->bytes == 0 || thread->is_ignored)
        return 0;
    if (current->is_spaced)
        thread->busy_until_ns = SB_MAX(thread->busy_until_ns, current->now_ns) + spacing_ns(thread);
    return sb_heap_write(kind, size_bytes, drawn_interval_bytes);
}

void sb_heap_look(const void *block, size_t size_bytes, enum sb_subject_kind kind)
{
    struct sb_heap_thread *thread = &sb_heap_thread;
    const struct interval interval = choose_interval(thread);
    const uintptr_t key = sb_heap_key(block, kind);

    thread->looks++;
    if (thread->interval == 0)
        start_countdown(thread, &interval);
    uint64_t drawn_interval_bytes = thread->interval;
    bool is_picked = drawn_interval_bytes && size_bytes >= thread->countdown + thread->beyond;

    start_countdown(thread, &interval);
    if (!is_picked)
        return;
    /* An earlier block at this address has been freed, whether or not we saw that. */
    if (sb_heap_may_be_sampled(block))
        sb_heap_live_end(key, 0);
    uint64_t id = take_sample(&interval, kind, size_bytes, drawn_interval_bytes);

    if (id && !sb_heap_live_add(key, id))
        sb_heap_release(id, SB_RELEASE_ALL);
}

uint64_t sb_heap_sample_mapping(size_t size_bytes)
{
    const struct interval interval = choose_interval(&sb_heap_thread);

    return size_bytes >= draw_distance(&sb_heap_thread, &interval)
               ? take_sample(&interval, SB_SUBJECT_MAPPING, size_bytes, interval.bytes)
               : 0;
}
