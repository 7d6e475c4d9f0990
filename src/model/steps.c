#include "model/steps.h"

#include "base/clock.h"
#include "model/merge.h"
#include "model/time_range.h"

/* Moves a share of each of the sample's values to a new sample at another time. */
static int split_off(struct sb_profile *profile, size_t sample, int64_t time_ns, int64_t part,
                     int64_t whole)
{
    size_t piece = profile->samples.count;
    int error = SB_ARRAY_RESERVE(&profile->samples, 1)
                    ?: SB_ARRAY_RESERVE(&profile->values, profile->types.count);

    if (error)
        return error;
    profile->samples.count++;
    profile->values.count += profile->types.count;
    sb_profile_move_sample(profile, sample, piece);
    profile->samples.items[piece].time_ns = time_ns;
    for (size_t type = 0; type < profile->types.count; type++) {
        int64_t *rest = &sb_profile_values(profile, sample)[type];
        int64_t share = (int64_t)((__int128)*rest * part / whole);

        sb_profile_values(profile, piece)[type] = share;
        *rest -= share;
    }
    return 0;
}

int sb_steps_cut_sample(struct sb_profile *profile, size_t sample, int64_t step_ns,
                        int64_t until_ns)
{
    struct sb_time_range rest = sb_sample_span(profile, sample);
    int64_t start_ns = rest.from_ns - rest.from_ns % step_ns;
    int error = 0;

    for (; !error && start_ns < until_ns && rest.to_ns - start_ns > step_ns;
         rest.from_ns = start_ns += step_ns)
        error = split_off(profile, sample, start_ns, start_ns + step_ns - rest.from_ns,
                          rest.to_ns - rest.from_ns);
    if (start_ns < until_ns)
        profile->samples.items[sample].time_ns = start_ns;
    return error;
}

/* Doubling keeps the edges of earlier steps, and whole milliseconds survive in a file. The times of
 * a file's samples may lie beyond its duration. */
static int64_t choose_step(const struct sb_steps *steps, const struct sb_profile *profile)
{
    int64_t step_ns = SB_MAX(steps->step_ns, (int64_t)SB_NS_PER_MS), end_ns = profile->duration_ns;

    for (size_t i = 0; i < profile->samples.count; i++)
        end_ns = SB_MAX(end_ns, profile->samples.items[i].time_ns);
    while (step_ns < SB_MAX(end_ns / steps->step_count, profile->time_resolution_ns))
        step_ns *= 2;
    return step_ns;
}

/* Whether the profile has outgrown its steps, in samples or in time. */
static bool is_outgrown(const struct sb_steps *steps, const struct sb_profile *profile)
{
    return profile->samples.count > SB_MAX(steps->exact_samples, 2 * steps->added_up_count) ||
           (steps->step_ns && (profile->time_resolution_ns > steps->step_ns ||
                               profile->duration_ns / steps->step_count / 2 > steps->step_ns));
}

int sb_steps_apply(struct sb_steps *steps, struct sb_profile *profile)
{
    size_t count = profile->samples.count;
    bool outgrown = is_outgrown(steps, profile);
    int error = 0;

    if (outgrown)
        steps->step_ns = choose_step(steps, profile);
    if (!steps->step_ns)
        return 0;
    /* New samples are cut at once too: exact ones would overlap the last step, which is part full.
     */
    for (size_t i = outgrown ? 0 : steps->cut_count; !error && i < count; i++)
        if (profile->samples.items[i].time_ns != SB_NO_TIME)
            error = sb_steps_cut_sample(profile, i, steps->step_ns, INT64_MAX);
    if (outgrown) {
        error = sb_profile_coarsen(profile, profile->samples.count, steps->step_ns) ?: error;
        steps->added_up_count = profile->samples.count;
    }
    steps->cut_count = profile->samples.count;
    return error;
}
