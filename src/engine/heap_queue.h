/* Holds the latest allocations and frees back from the ledger, so that a label which is applied
 * after the fact reaches a block before anything is derived from it. A zeroed queue is empty. */
#ifndef SB_ENGINE_HEAP_QUEUE_H
#define SB_ENGINE_HEAP_QUEUE_H

#include "engine/builder_state.h"
#include "engine/heap_blocks.h"
#include "engine/heap_rows.h"

enum { SB_HEAP_QUEUE_HELD_EVENTS = 1 << 15 };

struct sb_heap_event {
    enum { SB_HEAP_ALLOCATION, SB_HEAP_RELEASE, SB_HEAP_EXIT, SB_HEAP_RELEASE_OF_ALL } kind;
    uint32_t tid;
    uint64_t key;
    struct sb_heap_block block; /* a release has its id, time and size; the last two, a time */
};

struct sb_heap_queue {
    SB_ARRAY(struct sb_heap_event) events;
    SB_ARRAY(struct sb_waiting_item) items;
};

void sb_heap_queue_deinit(struct sb_heap_queue *queue);

/* The item waits for samples that are still on their way. */
int sb_heap_queue_add_item(struct sb_heap_queue *queue, struct sb_heap_rows *rows,
                           const struct sb_waiting_item *item);

/* Call before reading events. Their label sets are those of `rows`. */
int sb_heap_queue_apply_items(struct sb_heap_queue *queue, struct sb_heap_rows *rows);

void sb_heap_queue_drop_oldest(struct sb_heap_queue *queue, size_t count);

#endif
