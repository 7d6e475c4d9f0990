/* A hash index over items that live in the caller's own array: it maps a hash to the ids of the
 * items that have it, and the caller compares them. A zeroed index is empty.
 *
 *     SB_HASH_INDEX_FOR_EACH (id, &index, hash)
 *         if (array.items[id] == wanted)
 *             return id;
 *     error = SB_HASH_INDEX_APPEND(&index, hash, &array, wanted, &new_id);
 */
#ifndef SB_BASE_HASH_INDEX_H
#define SB_BASE_HASH_INDEX_H

#include "base/array.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sb_hash_slot {
    uint32_t hash;
    uint32_t id_plus_one; /* 0 in an empty slot */
};

struct sb_hash_index {
    struct sb_hash_slot *slots;
    size_t count, capacity; /* the capacity is 0 or a power of two */
};

/* Failure: -ENOMEM, or -E2BIG for an id that needs 32 bits, with the index unchanged. */
int sb_hash_index_add(struct sb_hash_index *index, uint32_t hash, size_t id);

/* Releases the memory and leaves the index empty. */
void sb_hash_index_deinit(struct sb_hash_index *index);

uint32_t sb_hash_bytes(const void *bytes, size_t size);

static inline uint32_t sb_hash_pair(uint64_t a, uint64_t b)
{
    uint64_t mixed = a * UINT64_C(0x9e3779b97f4a7c15) + b;

    mixed = (mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return (uint32_t)(mixed >> 32);
}

/* Yields the next id stored under `hash`. `*position` starts as the hash. */
static inline bool sb_hash_index_next(const struct sb_hash_index *index, uint32_t hash,
                                      uint32_t *position, uint32_t *id)
{
    while (index->capacity) {
        struct sb_hash_slot slot = index->slots[(*position)++ & (index->capacity - 1)];

        if (!slot.id_plus_one)
            break;
        if (slot.hash == hash) {
            *id = slot.id_plus_one - 1;
            return true;
        }
    }
    return false;
}

/* Declares `id`, and runs the statement that follows for each id stored under `hash`. */
#define SB_HASH_INDEX_FOR_EACH(id, index, hash)                  \
    for (uint32_t id, id##_hash = (hash), id##_slot = id##_hash; \
         sb_hash_index_next(index, id##_hash, &id##_slot, &id);)

/* Appends `item` to an SB_ARRAY, indexes it, and stores its id in `*out`.
 * Failure: as for sb_hash_index_add(), with nothing changed. */
#define SB_HASH_INDEX_APPEND(index, hash, array, item, out)             \
    __extension__({                                                     \
        int appended_ = SB_ARRAY_RESERVE(array, 1);                     \
        if (appended_ == 0)                                             \
            appended_ = sb_hash_index_add(index, hash, (array)->count); \
        if (appended_ == 0) {                                           \
            *(out) = (uint32_t)(array)->count;                          \
            (array)->items[(array)->count++] = (item);                  \
        }                                                               \
        appended_;                                                      \
    })

#endif
