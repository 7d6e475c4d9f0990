/* Targets by thread id. None is ever freed or leaves its bucket, so handlers need no lock, and a
 * signal may arrive long after its timer is gone. */
#include "base/array.h"
#include "capture/cpu.h"
#include "capture/target.h"

#include <sys/mman.h>

enum { BUCKETS = 128, CHUNK_TARGETS = 256 };

static struct sb_target *_Atomic buckets[BUCKETS];
static struct sb_target first_targets[2]; /* most processes need no more */
static struct sb_target *unused = first_targets;
static size_t unused_count = SB_COUNT_OF(first_targets);

struct sb_target *sb_targets_near(uint32_t tid)
{
    return atomic_load_explicit(&buckets[tid % BUCKETS], memory_order_acquire);
}

bool sb_target_enter(struct sb_target *target, uint32_t tid)
{
    uint32_t state = atomic_load_explicit(&target->state, memory_order_relaxed);

    while (state % SB_TARGET_USER == tid)
        if (atomic_compare_exchange_weak(&target->state, &state, state + SB_TARGET_USER))
            return true;
    return false;
}

void sb_target_leave(struct sb_target *target)
{
    atomic_fetch_sub_explicit(&target->state, SB_TARGET_USER, memory_order_release);
}

void sb_targets_visit(void (*visit)(struct sb_target *target, void *context), void *context)
{
    for (uint32_t bucket = 0; bucket < BUCKETS; bucket++)
        for (struct sb_target *target = sb_targets_near(bucket); target; target = target->next)
            visit(target, context);
}

struct sb_target *sb_target_find_free(uint32_t tid)
{
    for (struct sb_target *target = sb_targets_near(tid); target; target = target->next)
        if (target->state == 0)
            return target;
    if (unused_count == 0) {
        long chunk = SB_SYSCALL(SYS_mmap, NULL, CHUNK_TARGETS * sizeof *unused,
                                PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (chunk < 0)
            return NULL;
        unused = (struct sb_target *)chunk;
        unused_count = CHUNK_TARGETS;
    }
    struct sb_target *target = unused++;

    unused_count--;
    target->state = 0;
    target->timer = -1;
    target->next = sb_targets_near(tid);
    atomic_store_explicit(&buckets[tid % BUCKETS], target, memory_order_release);
    return target;
}

void sb_targets_forget(void)
{
    for (uint32_t bucket = 0; bucket < BUCKETS; bucket++)
        atomic_store_explicit(&buckets[bucket], NULL, memory_order_relaxed);
    unused = first_targets;
    unused_count = SB_COUNT_OF(first_targets);
}
