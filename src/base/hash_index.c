#include "base/hash_index.h"

#include "base/error.h"

#include <errno.h>
#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { FIRST_CAPACITY = 64 };

static void place(struct sb_hash_slot *slots, size_t capacity, struct sb_hash_slot slot)
{
    size_t position = slot.hash & (capacity - 1);

    while (slots[position].id_plus_one)
        position = (position + 1) & (capacity - 1);
    slots[position] = slot;
}

static int grow(struct sb_hash_index *index)
{
    size_t capacity = index->capacity ? index->capacity * 2 : FIRST_CAPACITY;
    struct sb_hash_slot *slots = calloc(capacity, sizeof *slots);

    if (!slots)
        return sb_fail_no_memory();
    for (size_t i = 0; i < index->capacity; i++)
        if (index->slots[i].id_plus_one)
            place(slots, capacity, index->slots[i]);
    free(index->slots);
    index->slots = slots;
    index->capacity = capacity;
    return 0;
}

int sb_hash_index_add(struct sb_hash_index *index, uint32_t hash, size_t id)
{
    if (id > INT32_MAX)
        return sb_fail(E2BIG, "a table has more than %d entries", INT32_MAX);
    if (index->count >= index->capacity / 8 * 5) {
        int error = grow(index);

        if (error)
            return error;
    }
    place(index->slots, index->capacity, (struct sb_hash_slot){ hash, (uint32_t)id + 1 });
    index->count++;
    return 0;
}

void sb_hash_index_deinit(struct sb_hash_index *index)
{
    free(index->slots);
    *index = (struct sb_hash_index){ 0 };
}

uint32_t sb_hash_bytes(const void *bytes, size_t size)
{
    return (uint32_t)XXH3_64bits(bytes, size);
}
