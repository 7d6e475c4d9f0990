/* A row of tables, each four times as large as the one before. A block goes into the first whose
 * bucket for it has room. Nothing ever moves, so no thread waits for another. */
#include "heap/heap.h"

#include "capture/cpu.h"

enum { SLOTS = 8, FIRST_BUCKET_BITS = 9, TABLES = 10 };

/* A slot is taken by setting its key, and given up by whoever clears its id. */
struct bucket {
    _Alignas(64) _Atomic uintptr_t keys[SLOTS];
    _Atomic uint64_t ids[SLOTS];
};

struct place {
    struct bucket *bucket;
    int slot;
    uint64_t id;
};

_Atomic uint8_t sb_heap_filter[SB_HEAP_FILTER_SIZE];

static struct bucket *_Atomic tables[TABLES];

static unsigned bucket_bits(int table)
{
    return FIRST_BUCKET_BITS + 2 * (unsigned)table;
}

static struct bucket *bucket_of(int table, uintptr_t key)
{
    struct bucket *buckets = atomic_load_explicit(&tables[table], memory_order_acquire);

    return buckets ? &buckets[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bucket_bits(table))]
                   : NULL;
}

static void add_table(int table)
{
    size_t size_bytes = sizeof(struct bucket) << bucket_bits(table);
    struct bucket *buckets = sb_heap_map(size_bytes), *none = NULL;

    if (buckets && !atomic_compare_exchange_strong(&tables[table], &none, buckets))
        SB_SYSCALL(SYS_munmap, buckets, size_bytes);
}

/* A counter that has reached its limit stays there. */
static void change_counter(uintptr_t key, int change)
{
    _Atomic uint8_t *counter = sb_heap_counter(key);
    uint8_t count = *counter;

    while (count != UINT8_MAX &&
           !atomic_compare_exchange_weak(counter, &count, (uint8_t)(count + change)))
        continue;
}

/* A search goes through the tables in turn, and would miss the caches once for each. */
static void prefetch_buckets(uintptr_t key)
{
    const struct bucket *bucket;

    for (int table = 1; table < TABLES && (bucket = bucket_of(table, key)); table++)
        __builtin_prefetch(bucket->keys);
}

bool sb_heap_live_add(uintptr_t key, uint64_t id)
{
    prefetch_buckets(key);
    for (int table = 0; table < TABLES; table++) {
        if (!tables[table])
            add_table(table);
        struct bucket *bucket = bucket_of(table, key);

        if (!bucket)
            return false;
        for (int slot = 0; slot < SLOTS; slot++) {
            uintptr_t none = 0;

            if (bucket->keys[slot] ||
                !atomic_compare_exchange_strong(&bucket->keys[slot], &none, key))
                continue;
            change_counter(key, 1);
            atomic_store_explicit(&bucket->ids[slot], id, memory_order_release);
            return true;
        }
    }
    return false;
}

static struct place find(uintptr_t key, uint64_t wanted_id)
{
    struct bucket *bucket;

    prefetch_buckets(key);
    for (int table = 0; key && table < TABLES && (bucket = bucket_of(table, key)); table++) {
        for (int slot = 0; slot < SLOTS; slot++) {
            if (bucket->keys[slot] != key)
                continue;
            uint64_t id = bucket->ids[slot];

            /* The slot may have changed hands between the two reads. */
            if (id && (!wanted_id || id == wanted_id) && bucket->keys[slot] == key)
                return (struct place){ bucket, slot, id };
        }
    }
    return (struct place){ 0 };
}

uint64_t sb_heap_live_find(uintptr_t key)
{
    return find(key, 0).id;
}

void sb_heap_live_end(uintptr_t key, uint64_t id)
{
    struct place place = find(key, id);

    if (!place.id || !atomic_compare_exchange_strong(&place.bucket->ids[place.slot], &place.id, 0))
        return;
    change_counter(key, -1);
    atomic_store_explicit(&place.bucket->keys[place.slot], 0, memory_order_release);
    sb_heap_release(place.id, SB_RELEASE_ALL);
}
