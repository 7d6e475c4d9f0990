#include "report/noise.h"

#include "model/inspect.h"

#include <math.h>

bool sb_is_noise(const struct sb_noise_limit *limit, double before, double after)
{
    double weight = fabs(before) + fabs(after), rounding = weight * 1e-12;
    bool is_whole = weight >= limit->weight * (1 - 1e-9);
    double allowed = is_whole ? limit->margin : sqrt(limit->grain * weight) + limit->heaviest;

    return fabs(after - before) <= allowed + rounding;
}

static double sample_weight(const struct sb_profile *profile, const struct sb_health *health)
{
    if (sb_profile_find_type(profile, "samples") >= 0 && health->samples > 0)
        return fabs((double)(health->total_weight - health->unsampled_weight)) /
               (double)health->samples;
    /* A heap profile, for one, takes a sample every so many bytes. */
    if (profile->period_type.unit == profile->types.items[profile->weight_type].unit)
        return (double)profile->period;
    return 0;
}

int sb_noise_init(struct sb_noise *noise, const struct sb_profile *before,
                  const struct sb_profile *after, bool normalize)
{
    struct sb_health earlier, later;
    int error = sb_profile_health(before, &earlier) ?: sb_profile_health(after, &later);

    if (error)
        return error;
    noise->scale = 1;
    if (normalize && earlier.total_weight > 0 && later.total_weight > 0)
        noise->scale = (double)later.total_weight / (double)earlier.total_weight;
    noise->before_sample_weight = noise->scale * sample_weight(before, &earlier);
    noise->after_sample_weight = sample_weight(after, &later);
    return 0;
}

double sb_noise_change(const struct sb_noise *noise, int64_t before, int64_t after)
{
    return (double)after - noise->scale * (double)before;
}

bool sb_noise_explains(const struct sb_noise *noise, int64_t before, int64_t after)
{
    double variance = fabs(noise->scale * (double)before) * noise->before_sample_weight +
                      fabs((double)after) * noise->after_sample_weight;

    return fabs(sb_noise_change(noise, before, after)) <= SB_NOISE_SIGMAS * sqrt(variance);
}
