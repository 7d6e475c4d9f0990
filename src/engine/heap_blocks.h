/* The sampled blocks of one process that are live, by id. A zeroed table is empty. */
#ifndef SB_ENGINE_HEAP_BLOCKS_H
#define SB_ENGINE_HEAP_BLOCKS_H

#include <stddef.h>
#include <stdint.h>

struct sb_heap_block {
    uint64_t id; /* 0 in a free slot */
    uint64_t time_ns;
    uint64_t serial; /* in the order in which the ledger saw them */
    /* What is left of it. For a block whose sample has yet to come, what has been released. */
    uint64_t size_bytes;
    int64_t bytes, objects;    /* that it stands for */
    uint32_t stack, label_set; /* the stack is 0 until the sample has come */
};

struct sb_heap_blocks {
    struct sb_heap_block *slots;
    size_t count, capacity; /* the capacity is 0 or a power of two */
};

#define SB_HEAP_BLOCKS_FOR_EACH(block, blocks)                           \
    for (struct sb_heap_block *block = (blocks)->slots;                  \
         block && block < (blocks)->slots + (blocks)->capacity; block++) \
        if (block->stack)

/* Finds the block, or adds one that has only this id, which is not 0. Returns NULL if memory is
 * short. The result is valid until the table changes. */
struct sb_heap_block *sb_heap_blocks_get(struct sb_heap_blocks *blocks, uint64_t id);

void sb_heap_blocks_remove(struct sb_heap_blocks *blocks, struct sb_heap_block *block);

#endif
