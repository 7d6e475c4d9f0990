/* With n waiters that began at times which add up to S, n * now - S has accrued. A slot keeps n and
 * S in one word with a tag of its lock, so that every change is one atomic step. */
#include "base/array.h"
#include "locks/locks.h"

enum {
    MAX_WAITERS = (1 << 12) - 1,
    HAS_NEWCOMER = 1 << 12,
    TAG_SHIFT = 13,
    SUM_SHIFT = 24,
    TAG_MASK = (1 << SUM_SHIFT) - (1 << TAG_SHIFT),
    TICK_BITS = 6, /* S is in ticks of 64 ns, so that 9 hours of waiting fit */
};

#define SUM_MASK (~UINT64_C(0) << SUM_SHIFT)

_Atomic uint8_t sb_hot_filter[SB_HOT_FILTER_SIZE];

static uint64_t as_sum(uint64_t time_ns)
{
    return time_ns >> TICK_BITS << SUM_SHIFT;
}

static bool is_in_use(uint64_t state)
{
    return state & (SUM_MASK | MAX_WAITERS);
}

static struct sb_lock_slot *find_bucket(struct sb_lock_slot *table, const void *lock,
                                        uint64_t *out_tag)
{
    uint64_t hash = (uintptr_t)lock * UINT64_C(0x9e3779b97f4a7c15) >> 40;

    *out_tag = hash & TAG_MASK;
    return &table[hash % SB_SLOT_BUCKETS * SB_SLOTS_PER_BUCKET];
}

/* Threads read the clock before their step, so it can be slightly negative. */
static struct sb_blame accrued(uint64_t state, uint64_t now_ns)
{
    int64_t sum = (int64_t)((state & MAX_WAITERS) * as_sum(now_ns) - (state & SUM_MASK));

    return (struct sb_blame){ (uint64_t)SB_MAX(sum, 0) >> SUM_SHIFT << TICK_BITS,
                              state & MAX_WAITERS };
}

static uint64_t settled(uint64_t state, struct sb_blame taken)
{
    return state & MAX_WAITERS ? state + as_sum(taken.amount_ns) : state & TAG_MASK;
}

/* The lock's own slot, then a free one, then one with only what timed-out waits have left. */
static int suitability(uint64_t state, uint64_t tag)
{
    if ((state & TAG_MASK) == tag)
        return (state & MAX_WAITERS) == MAX_WAITERS ? 0 : is_in_use(state) ? 4 : 3;
    return !is_in_use(state) ? 2 : !(state & MAX_WAITERS);
}

struct sb_lock_slot *sb_slot_enter(struct sb_lock_slot *table, const void *lock, uint64_t now_ns)
{
    uint64_t tag;
    struct sb_lock_slot *bucket = find_bucket(table, lock, &tag);

    for (;;) {
        struct sb_lock_slot *best = bucket;
        uint64_t before = best->state;

        for (int i = 1; i < SB_SLOTS_PER_BUCKET; i++) {
            uint64_t state = bucket[i].state;

            if (suitability(state, tag) > suitability(before, tag)) {
                best = &bucket[i];
                before = state;
            }
        }
        if (suitability(before, tag) == 0)
            return NULL;
        uint64_t after = ((before & TAG_MASK) == tag ? before : tag) + as_sum(now_ns) + 1;

        if (atomic_compare_exchange_weak(&best->state, &before, after | HAS_NEWCOMER))
            return best;
    }
}

struct sb_blame sb_slot_leave(struct sb_lock_slot *slot, uint64_t now_ns, bool takes)
{
    uint64_t before = slot->state, after;
    struct sb_blame blame = { 0 };

    do {
        after = before - as_sum(now_ns) - 1;
        if (takes) {
            blame = accrued(before, now_ns);
            after = settled(after, blame);
        }
    } while (!atomic_compare_exchange_weak(&slot->state, &before, after));
    return blame;
}

struct sb_lock_slot *sb_slot_find(struct sb_lock_slot *table, const void *lock, bool wakes)
{
    uint64_t tag, signs = wakes ? SUM_MASK | MAX_WAITERS : HAS_NEWCOMER;
    struct sb_lock_slot *bucket = find_bucket(table, lock, &tag);

    for (int i = 0; i < SB_SLOTS_PER_BUCKET; i++) {
        uint64_t state = atomic_load_explicit(&bucket[i].state, memory_order_relaxed);

        if ((state & signs) && (state & TAG_MASK) == tag)
            return &bucket[i];
    }
    return NULL;
}

struct sb_blame sb_slot_accrued(const struct sb_lock_slot *slot, uint64_t now_ns)
{
    return accrued(slot->state, now_ns);
}

struct sb_blame sb_slot_take(struct sb_lock_slot *slot, uint64_t now_ns)
{
    uint64_t before = slot->state;
    struct sb_blame blame;

    do
        blame = accrued(before, now_ns);
    while (!atomic_compare_exchange_weak(&slot->state, &before,
                                         settled(before, blame) & ~(uint64_t)HAS_NEWCOMER));
    return blame;
}
