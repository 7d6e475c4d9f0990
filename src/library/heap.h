/* The heap is sampled by a profiler of no threads, whose ring takes the events of them all. Its
 * ledger outlasts the profiles that come and go meanwhile, and gives each its part. */
#ifndef SB_LIBRARY_HEAP_H
#define SB_LIBRARY_HEAP_H

#include "engine/builder.h"

#include <stackbeat/profiler.h>

struct sb_collection;

/* ---- heap.c ---- */

/* While it is set, what the calling thread allocates is the library's own. */
void sb_heap_ignore_thread(bool is_ignored);

/* Call after starting a profile, so that it has what the caller allocates next. */
void sb_heap_wait_for_new_profiles(void);

/* In a forked child, samples the heap if the parent did. */
void sb_heap_resume_in_child(void);

/* Call as any collection begins or ends. Context: the sampling thread. */
void sb_heap_collection_begins(struct sb_collection *collection);
void sb_heap_collection_ends(struct sb_collection *collection);

void sb_heap_after_fork(void);

/* ---- heap_delivery.c. Context: delivery. ---- */

/* That of the heap's profiler. */
struct stackbeat_builder sb_heap_builder(void);

int sb_heap_add_sample(const struct sb_walked_sample *sample);
int sb_heap_add_release(void *context, const struct sb_process *process, uint64_t time_ns,
                        const struct sb_release *release);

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

/* Adds the last of its samples, and returns the first failure. Accepts a zeroed one. */
int sb_heap_unsubscribe(struct sb_heap_subscriber *subscriber);

void sb_heap_delivery_after_fork(void);

#endif
