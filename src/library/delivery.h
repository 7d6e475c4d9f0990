/* Delivery: the walk and the builder. The sampling thread produces events, and they are handled one
 * at a time and in order, by that thread or by the embedder's executor. */
#ifndef SB_LIBRARY_DELIVERY_H
#define SB_LIBRARY_DELIVERY_H

#include "capture/metadata_format.h"
#include "library/options.h"
#include "library/walk.h"

struct sb_sampled_thread;

/* An item for the samples of a period, or of the whole profile. */
struct sb_item_request {
    struct sb_stored_item item;
    int32_t thread; /* 0: all */
    bool whole_profile;
    uint64_t start_ns, end_ns;
};

enum sb_event_kind {
    SB_EVENT_STARTED,
    SB_EVENT_MODULES,      /* data: sb_loader_entry items, and their paths */
    SB_EVENT_SAMPLE,       /* data: the two stacks, and the extra bytes */
    SB_EVENT_REPEAT,       /* a blocked thread has not moved; data: as above, without stacks */
    SB_EVENT_FAILED,       /* a sample that has only a time and a weight */
    SB_EVENT_UNSAMPLED,    /* likewise; `thread` may be NULL */
    SB_EVENT_ITEM,         /* data: an sb_item_request */
    SB_EVENT_THREAD_ENDED, /* frees `thread` */
    SB_EVENT_COMPLETED,
};

enum { SB_EVENT_DATA_COUNT = 3, SB_EVENT_EXTRA = 2 };

struct sb_event {
    enum sb_event_kind kind;
    struct stackbeat_profiler *profiler;
    struct sb_sampled_thread *thread;
    struct stackbeat_profile_info info; /* for STARTED and COMPLETED */
    struct sb_snapshot snapshot;        /* its pointers are not used: `data` has them */
    uint32_t pause_ns;
    /* If this is set and the walk runs off the copy, it is set to true and the sample is dropped,
     * so that the sender can copy more. An event that is queued loses it. */
    bool *needs_more_stack;
    struct {
        const void *bytes;
        size_t size_bytes;
    } data[SB_EVENT_DATA_COUNT];
};

/* Delivery's part of a sampled thread. */
struct sb_thread_delivery {
    struct sb_walked_stack blocked_stack; /* for repeats */
    uint32_t work_id;
    /* For the sampling thread to take. */
    atomic_bool stack_was_cut;
    _Atomic uintptr_t stack_top; /* if the copy went far beyond the first frame */
};

/* Delivery's part of a profiler. */
struct sb_delivery {
    struct sb_walks walks;
    bool modules_are_known;
    struct sb_walked_stack stack;
    struct sb_decoded_metadata *metadata;
    int failure; /* the first, which the profile's result reports */
};

void sb_delivery_handle(const struct sb_event *event);

/* The generated code seen by the profile whose builder this thread is calling, or NULL. */
struct sb_jit *sb_delivery_jit(void);

#endif
