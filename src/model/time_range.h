/* What part of a profile lies in a range of time. tests/vectors/ranges.json holds the page to the
 * same rule. */
#ifndef SB_MODEL_TIME_RANGE_H
#define SB_MODEL_TIME_RANGE_H

#include "model/profile.h"

/* [from, to) since the profile's start. */
struct sb_time_range {
    int64_t from_ns, to_ns;
};

/* A sample of time covers the stretch that ends at it, and any other is an instant. One that was
 * coarsened covers the step that begins at it, and as much before as its weight needs. */
struct sb_time_range sb_sample_span(const struct sb_profile *profile, size_t sample);

/* Whether any of the sample lies in the range. One without a time never does. */
bool sb_sample_is_within(const struct sb_profile *profile, size_t sample,
                         struct sb_time_range range);

/* Makes the range the profile's period. A sample that an edge cuts keeps its share of each value,
 * so adjoining ranges add up exactly. Samples without a time stay. */
void sb_profile_cut_to(struct sb_profile *profile, struct sb_time_range range);

/* Puts sample `from` in the place of sample `to`, for closing gaps. */
void sb_profile_move_sample(struct sb_profile *profile, size_t from, size_t to);
void sb_profile_keep_first_samples(struct sb_profile *profile, size_t count);

#endif
