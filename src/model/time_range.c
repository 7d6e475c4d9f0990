#include "model/time_range.h"

#include "model/inspect.h"

static bool is_coarsened(const struct sb_profile *profile, int64_t time_ns)
{
    return profile->time_resolution_ns > 0 && time_ns % profile->time_resolution_ns == 0;
}

static struct sb_time_range span_of(const struct sb_profile *profile, size_t sample, bool is_time)
{
    int64_t time_ns = profile->samples.items[sample].time_ns;
    int64_t step_ns = is_coarsened(profile, time_ns) ? profile->time_resolution_ns : 0;
    int64_t length_ns = SB_MAX(is_time ? sb_profile_weight(profile, sample) : 0, step_ns);

    return (struct sb_time_range){ SB_MAX(time_ns + step_ns - length_ns, 0), time_ns + step_ns };
}

struct sb_time_range sb_sample_span(const struct sb_profile *profile, size_t sample)
{
    return span_of(profile, sample, sb_profile_weighs_time(profile));
}

static bool overlaps(struct sb_time_range span, struct sb_time_range range)
{
    return span.from_ns < range.to_ns &&
           (span.to_ns > range.from_ns || span.from_ns >= range.from_ns);
}

bool sb_sample_is_within(const struct sb_profile *profile, size_t sample,
                         struct sb_time_range range)
{
    return profile->samples.items[sample].time_ns != SB_NO_TIME &&
           overlaps(sb_sample_span(profile, sample), range);
}

/* How much of a value that is spread evenly over the span lies before a time. */
static int64_t value_before(int64_t value, struct sb_time_range span, int64_t time_ns)
{
    int64_t length_ns = span.to_ns - span.from_ns;
    __int128 product = (__int128)value * (time_ns - span.from_ns);

    if (time_ns <= span.from_ns || time_ns >= span.to_ns)
        return time_ns <= span.from_ns ? 0 : value;
    return (int64_t)((product + (value < 0 ? -length_ns : length_ns) / 2) / length_ns);
}

static void cut_sample(struct sb_profile *profile, size_t sample, struct sb_time_range span,
                       struct sb_time_range range)
{
    int64_t *values = sb_profile_values(profile, sample), step_ns = profile->time_resolution_ns;
    int64_t *time_ns = &profile->samples.items[sample].time_ns;
    int64_t end_ns = SB_MIN(span.to_ns, range.to_ns) - range.from_ns;

    for (size_t type = 0; type < profile->types.count; type++)
        values[type] = value_before(values[type], span, range.to_ns) -
                       value_before(values[type], span, range.from_ns);
    /* The steps now count from the range's start. */
    *time_ns = is_coarsened(profile, *time_ns) ? (end_ns - 1) / step_ns * step_ns : end_ns;
}

void sb_profile_cut_to(struct sb_profile *profile, struct sb_time_range range)
{
    bool is_time = sb_profile_weighs_time(profile);
    size_t kept = 0;

    for (size_t i = 0; i < profile->samples.count; i++) {
        if (profile->samples.items[i].time_ns != SB_NO_TIME) {
            struct sb_time_range span = span_of(profile, i, is_time);

            if (!overlaps(span, range))
                continue;
            cut_sample(profile, i, span, range);
        }
        sb_profile_move_sample(profile, i, kept++);
    }
    sb_profile_keep_first_samples(profile, kept);
    profile->duration_ns = SB_MAX(SB_MIN(profile->duration_ns, range.to_ns) - range.from_ns, 0);
    if (profile->start_unix_ns && (kept || profile->duration_ns))
        profile->start_unix_ns += range.from_ns;
}

void sb_profile_move_sample(struct sb_profile *profile, size_t from, size_t to)
{
    profile->samples.items[to] = profile->samples.items[from];
    for (size_t type = 0; type < profile->types.count; type++)
        sb_profile_values(profile, to)[type] = sb_profile_values(profile, from)[type];
}

void sb_profile_keep_first_samples(struct sb_profile *profile, size_t count)
{
    profile->samples.count = count;
    profile->values.count = count * profile->types.count;
}
