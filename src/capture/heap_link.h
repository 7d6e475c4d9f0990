/* What libstackbeat-heap.so offers to the agent and the library. */
#ifndef SB_CAPTURE_HEAP_LINK_H
#define SB_CAPTURE_HEAP_LINK_H

#include "capture/event_outlet.h"

#define SB_HEAP_FILE "libstackbeat-heap.so.0"
#define SB_HEAP_LINK_SYMBOL "stackbeat_heap_link_v" SB_PROTOCOL

enum { SB_HEAP_DEFAULT_INTERVAL_BYTES = 512 << 10, SB_HEAP_MAX_INTERVAL_BYTES = 1 << 30 };

struct sb_heap_link {
    /* Samples go to the outlet from now on, in this process but not in its forked children.
     * Returns false if memory is short. Context: never inside an allocator. */
    bool (*connect)(enum sb_outlet_slot slot, const struct sb_event_outlet *outlet);

    /* Whether the object comes before the library that defines malloc(). */
    bool (*is_reached)(void);

    /* While it is set, the calling thread's blocks are not sampled and it waits for no reader. */
    void (*ignore_thread)(bool is_ignored);

    /* For the blocks of an allocator that reports them itself. */
    void (*allocated)(const void *block, size_t size_bytes);
    void (*freed)(const void *block);
};

#ifndef SB_DEFINES_HEAP_LINK
/* The loader resolves it, since dlsym() may allocate. */
extern const struct sb_heap_link sb_weak_heap_link __asm__(SB_HEAP_LINK_SYMBOL)
    __attribute__((weak, visibility("default")));

/* NULL unless the object is in the process. */
static inline const struct sb_heap_link *sb_heap_link(void)
{
    return &sb_weak_heap_link;
}

/* While it is set, what the calling thread allocates is the profiler's own. */
static inline void sb_heap_ignore_thread(bool is_ignored)
{
    if (sb_heap_link())
        sb_heap_link()->ignore_thread(is_ignored);
}
#endif

#endif
