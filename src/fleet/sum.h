/* Merges the slices of a recording, in order, into one profile of bounded size. */
#ifndef SB_FLEET_SUM_H
#define SB_FLEET_SUM_H

#include "model/steps.h"

/* A zeroed one is empty. */
struct sb_sum {
    struct sb_profile *profile; /* NULL until the first slice; the caller destroys it */
    uint64_t start_ns;
    struct sb_steps steps;
};

/* `start_ns` is the slice's start on the monotonic clock. The sum is dated by its newest slice. */
int sb_sum_add(struct sb_sum *sum, const struct sb_profile *slice, uint64_t start_ns);

#endif
