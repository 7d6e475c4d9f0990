#include "fleet/sum.h"

#include "model/heap.h"

enum {
    /* Beyond this many samples, the sum gives up exact times to stay small. */
    EXACT_SAMPLES = 100 * 1000,
    TIMELINE_STEPS = 128,
};

int sb_sum_add(struct sb_sum *sum, const struct sb_profile *slice, uint64_t start_ns)
{
    int result = 0;

    if (!sum->profile) {
        *sum = (struct sb_sum){ .start_ns = start_ns,
                                .steps = { .exact_samples = EXACT_SAMPLES,
                                           .step_count = TIMELINE_STEPS } };
        if ((result = sb_profile_create(&sum->profile)) < 0)
            return result;
    }
    struct sb_profile *profile = sum->profile;
    /* The wall clock may have been stepped since the earlier slices. */
    profile->start_unix_ns = slice->start_unix_ns - (int64_t)(start_ns - sum->start_ns);
    return sb_profile_append(profile, slice) ?: sb_steps_apply(&sum->steps, profile);
}
