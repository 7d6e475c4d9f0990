/* The heap's family of events, and the profiles that get the samples of any family.
 * Context: delivery. */
#ifndef SB_LIBRARY_HEAP_H
#define SB_LIBRARY_HEAP_H

#include "engine/builder.h"

#include <stackbeat/profiler.h>

/* That of the heap's profiler. */
struct stackbeat_builder sb_heap_builder(void);

int sb_heap_add_sample(const struct sb_walked_sample *sample);
int sb_heap_add_release(void *context, const struct sb_process *process, uint64_t time_ns,
                        const struct sb_release *release);
int sb_heap_add_item(void *context, uint32_t pid, const struct sb_item_request *request);

/* A profile that gets the heap's samples, if there are any while it runs. */
struct sb_heap_subscriber {
    struct sb_builder *builder; /* NULL unless it is subscribed */
    uint64_t end_ns;
    int failure;
    struct sb_heap_subscriber *next;
};

/* Does nothing unless a profiler of all threads is calling. */
void sb_heap_subscribe(struct sb_heap_subscriber *subscriber, struct sb_builder *builder,
                       uint64_t start_ns);

struct sb_heap_subscriber *sb_heap_subscribers(void);

/* Adds the last of its samples, and returns the first failure. Accepts a zeroed one. */
int sb_heap_unsubscribe(struct sb_heap_subscriber *subscriber);

void sb_heap_delivery_after_fork(void);

#endif
