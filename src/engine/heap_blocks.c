#include "engine/heap_blocks.h"

#include "base/hash_index.h"

#include <stdlib.h>

enum { LEAST_CAPACITY = 64 };

static size_t home_of(const struct sb_heap_blocks *blocks, uint64_t id)
{
    return sb_hash_pair(id, 0) & (blocks->capacity - 1);
}

static struct sb_heap_block *probe(const struct sb_heap_blocks *blocks, uint64_t id)
{
    size_t index = home_of(blocks, id);

    while (blocks->slots[index].id && blocks->slots[index].id != id)
        index = (index + 1) & (blocks->capacity - 1);
    return &blocks->slots[index];
}

static bool resize(struct sb_heap_blocks *blocks, size_t capacity)
{
    struct sb_heap_blocks old = *blocks;
    struct sb_heap_block *slots = calloc(capacity, sizeof *slots);

    if (!slots)
        return false;
    *blocks = (struct sb_heap_blocks){ slots, old.count, capacity };
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].id)
            *probe(blocks, old.slots[i].id) = old.slots[i];
    free(old.slots);
    return true;
}

struct sb_heap_block *sb_heap_blocks_get(struct sb_heap_blocks *blocks, uint64_t id)
{
    /* A table that cannot grow still serves while it has a free slot. */
    if (3 * blocks->count >= 2 * blocks->capacity &&
        !resize(blocks, SB_MAX(2 * blocks->capacity, (size_t)LEAST_CAPACITY)) &&
        blocks->count + 1 >= blocks->capacity)
        return NULL;
    struct sb_heap_block *block = probe(blocks, id);

    blocks->count += block->id == 0;
    block->id = id;
    return block;
}

/* Later blocks of the same run move up, so that a search can end at the first free slot. */
void sb_heap_blocks_remove(struct sb_heap_blocks *blocks, struct sb_heap_block *block)
{
    const size_t mask = blocks->capacity - 1;
    size_t hole = (size_t)(block - blocks->slots);

    for (size_t next = (hole + 1) & mask; blocks->slots[next].id; next = (next + 1) & mask) {
        if (((next - home_of(blocks, blocks->slots[next].id)) & mask) >= ((next - hole) & mask)) {
            blocks->slots[hole] = blocks->slots[next];
            hole = next;
        }
    }
    blocks->slots[hole] = (struct sb_heap_block){ 0 };
    if (--blocks->count < blocks->capacity / 16 && blocks->capacity > LEAST_CAPACITY)
        resize(blocks, blocks->capacity / 2);
}
