/* Turns weights into whole units, for formats that count samples. It rounds the running total and
 * not each weight, so the sum of any run of them is right to within one unit. */
#ifndef SB_REPORT_ROUNDING_H
#define SB_REPORT_ROUNDING_H

#include "model/inspect.h"

struct sb_rounding {
    int64_t unit;
    int64_t total, total_units;
};

/* Whether the weight is the time that the clock sampled, and not, say, the length of events that a
 * CPU profile also holds. */
static inline bool sb_weighs_sampled_time(const struct sb_profile *profile)
{
    int sampled =
        sb_profile_find_type(profile, sb_profile_text(profile, profile->period_type.name));

    return sb_profile_weighs_time(profile) &&
           (sampled < 0 || (size_t)sampled == profile->weight_type);
}

/* Sampled time is counted in periods, and any other weight as it is. */
static inline struct sb_rounding sb_rounding_to_periods(const struct sb_profile *profile)
{
    int64_t period_ns = sb_weighs_sampled_time(profile) ? sb_profile_period_ns(profile) : 0;

    return (struct sb_rounding){ .unit = period_ns ?: 1 };
}

/* Returns the units that this weight adds. */
static inline int64_t sb_rounding_add(struct sb_rounding *rounding, int64_t weight)
{
    int64_t before = rounding->total_units, unit = rounding->unit;

    rounding->total += weight;
    rounding->total_units = rounding->total / unit + (rounding->total % unit >= unit - unit / 2);
    return rounding->total_units - before;
}

#endif
