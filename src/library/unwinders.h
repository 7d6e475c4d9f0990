/* Puts a profiler's auxiliary unwinders into its pipeline. Context: delivery. */
#ifndef SB_LIBRARY_UNWINDERS_H
#define SB_LIBRARY_UNWINDERS_H
#include "engine/pipeline.h"
#include "library/module_cache.h"

#include <stackbeat/profiler.h>

/* What one auxiliary unwinder sees of a walk. */
struct stackbeat_walk {
    struct sb_unwinders *unwinders;
    size_t unwinder; /* its index */
    struct sb_cursor *cursor;
};

struct sb_unwinders {
    /* The owner fills one in before the capture hooks count it, and it never changes. */
    struct stackbeat_unwinder list[STACKBEAT_MAX_UNWINDERS];
    struct stackbeat_module_cache modules;
    size_t chained_count;
    struct stackbeat_walk views[STACKBEAT_MAX_UNWINDERS];
    SB_ARRAY(char *) names; /* given to frames in the latest walk */
};

/* Call before each walk. Adds the unwinders that the snapshot is the first to have. */
int sb_unwinders_prepare(struct sb_unwinders *unwinders, struct sb_pipeline *pipeline,
                         const struct sb_snapshot *snapshot);

/* Destroys the contexts of the first `count`. */
void sb_unwinders_deinit(struct sb_unwinders *unwinders, size_t count);

struct stackbeat_frame sb_public_frame(const struct sb_frame *frame, struct sb_frame_place place);

#endif
