/* Keeps a profile that grows by merging small, by giving up its exact times. */
#ifndef SB_MODEL_STEPS_H
#define SB_MODEL_STEPS_H

#include "model/profile.h"

struct sb_steps {
    size_t exact_samples; /* a profile of up to so many keeps its times */
    int64_t step_count;   /* a larger one is cut into about so many steps */

    /* Private, and zero at first. */
    int64_t step_ns;
    size_t cut_count, added_up_count;
};

/* Call after each merge. A sample that spans several steps is cut at their edges, so each step
 * holds what happened in it. Totals do not change. Failure: -ENOMEM, with the profile still valid.
 */
int sb_steps_apply(struct sb_steps *steps, struct sb_profile *profile);

/* Leaves one piece of the sample in each step before `until_ns` that it touches, dated by the start
 * of the step. New pieces go to the end of the profile. What lies later keeps its exact time. */
int sb_steps_cut_sample(struct sb_profile *profile, size_t sample, int64_t step_ns,
                        int64_t until_ns);

#endif
