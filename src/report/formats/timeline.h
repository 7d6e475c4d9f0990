/* A profile's samples by thread, in order of time. */
#ifndef SB_REPORT_FORMATS_TIMELINE_H
#define SB_REPORT_FORMATS_TIMELINE_H

#include "model/profile.h"

/* Samples without labels make one thread, whose ids are 0. */
struct sb_timeline_thread {
    int64_t pid, tid;
    const char *process_name, *name; /* the latest that it had */
    uint32_t *samples;               /* indexes in the profile */
    size_t sample_count;
    int64_t weight;
};

struct sb_timeline {
    SB_ARRAY(struct sb_timeline_thread) threads; /* heaviest first; at least one */
    uint32_t *samples;
};

/* Release with sb_timeline_deinit(), even after a failure.
 * Failure: -ENOMEM, or -EINVAL for a negative weight, which no timeline can show. */
int sb_timeline_init(struct sb_timeline *timeline, const struct sb_profile *profile);
void sb_timeline_deinit(struct sb_timeline *timeline);

#endif
