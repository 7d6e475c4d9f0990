/* What comes out of the engine: walked samples, and where they go. */
#ifndef SB_ENGINE_SAMPLE_H
#define SB_ENGINE_SAMPLE_H

#include "engine/gap.h"
#include "labels/item.h"
#include "unwind/unwinder.h"

struct sb_process;

enum sb_profile_kind { SB_PROFILE_CPU, SB_PROFILE_WALL };

/* Valid during the call that receives it. */
struct sb_walked_sample {
    uint32_t pid; /* 0 if unknown, as is the snapshot's thread */
    const char *process_name, *command;
    const struct sb_snapshot *snapshot; /* its stacks and registers may be gone */

    /* With no frames, it is time that no sample covers, for the reason `gap`. */
    struct sb_walk walk;
    const struct sb_frame_place *places; /* of the frames, if the sink asks for them */
    enum sb_gap gap;

    const struct stackbeat_item *items;
    size_t item_count;
    uint32_t dropped_items;
    bool continued_work;

    struct sb_sample_info info; /* of one that came through a ring */
    size_t copied_bytes;        /* of stack; 0 for a repeat */
};

/* The calls come one at a time and in order. */
struct sb_sink {
    void *context;
    int (*add)(void *context, const struct sb_walked_sample *sample);
    int (*label)(void *context, uint32_t pid, const struct sb_item_request *request);
    void (*before_walk)(void *context, const struct sb_snapshot *snapshot); /* may be NULL */
    bool wants_places;
    /* It may be NULL. */
    int (*release)(void *context, const struct sb_process *process, uint64_t time_ns,
                   const struct sb_release *release);
};

#endif
