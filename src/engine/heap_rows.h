/* The heap samples of one window, with the stacks and labels that they and the live blocks have. */
#ifndef SB_ENGINE_HEAP_ROWS_H
#define SB_ENGINE_HEAP_ROWS_H

#include "engine/builder.h"
#include "model/heap.h"

struct sb_heap_rows;

/* `start_ns` is CLOCK_MONOTONIC, as are the other times. */
int sb_heap_rows_create(uint64_t start_ns, struct sb_heap_rows **out);
void sb_heap_rows_destroy(struct sb_heap_rows *rows);

struct sb_profile *sb_heap_rows_profile(const struct sb_heap_rows *rows);

/* Stores the stack and the labels of an allocation. */
int sb_heap_rows_intern(struct sb_heap_rows *rows, const struct sb_walked_sample *sample,
                        uint32_t *out_stack, uint32_t *out_label_set);

/* Replaces *label_set with one that has the item too. */
int sb_heap_rows_label(struct sb_heap_rows *rows, const struct sb_stored_item *item,
                       uint32_t *label_set);

int sb_heap_rows_add(struct sb_heap_rows *rows, uint32_t stack, uint32_t label_set,
                     uint64_t time_ns, const int64_t values[SB_HEAP_TYPES]);

/* Adds to `next` the stacks and labels of these samples of `rows`, whose times are CLOCK_MONOTONIC,
 * and gives them their ids there. */
int sb_heap_rows_carry(struct sb_heap_rows *rows, struct sb_heap_rows *next,
                       struct sb_sample *samples, size_t count);

/* Adds the rows to a profile that is being built, which may have earlier ones. */
int sb_heap_rows_deliver(struct sb_heap_rows *rows, struct sb_builder *into);

#endif
