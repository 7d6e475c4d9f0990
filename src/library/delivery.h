/* Delivery: the jobs of one profiler, which end in calls of its builder. The jobs of all profilers
 * run one at a time and in order, on the sampling thread or on the embedder's executor. */
#ifndef SB_LIBRARY_DELIVERY_H
#define SB_LIBRARY_DELIVERY_H
#include "engine/relay.h"
#include "library/unwinders.h"

/* In a gap's info: the builder gets it as a sample whose capture failed. */
enum { SB_SAMPLE_FAILED = 1 << 16 };

struct sb_profiler_delivery {
    struct stackbeat_profiler *profiler;
    struct sb_pipeline *pipeline; /* NULL if it could not be made */
    SB_ARRAY(struct stackbeat_frame) frames;
    sb_relay_bytes relayed;
    int failure; /* the first, which the profile's result reports */
};

void sb_delivery_run(struct sb_profiler_delivery *delivery, const struct sb_job *job);

/* A profile's first and last jobs call these. The second returns its result. */
void sb_delivery_start(struct sb_profiler_delivery *delivery, struct sb_process *process,
                       const struct stackbeat_profile_info *info);
int sb_delivery_complete(struct sb_profiler_delivery *delivery,
                         const struct stackbeat_profile_info *info);

/* Requires: the process has been destroyed. */
void sb_delivery_deinit(struct sb_profiler_delivery *delivery);

/* What the standard builder needs beyond its arguments. Each is NULL unless this thread is calling
 * a builder with such a thing. */
const struct sb_walked_sample *sb_delivery_sample(void);
const struct stackbeat_profiler *sb_delivery_profiler(void);
struct sb_jit *sb_delivery_jit(void);
const char *sb_delivery_clock(void);

/* In a forked child: abandons what profilers shared, which may be half changed. */
void sb_delivery_after_fork(void);

#endif
