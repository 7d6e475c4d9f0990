/* Tells a real change between two profiles from the luck of sampling.
 *
 * The number of samples that fall in a function is close to a Poisson count, so its weight w has a
 * variance of w times the weight of one sample. With b = scale * before, a change is noise if
 *
 *     |after - b| <= SB_NOISE_SIGMAS * sqrt(|b| * before_sample_weight + |after| *
 * after_sample_weight)
 */
#ifndef SB_REPORT_NOISE_H
#define SB_REPORT_NOISE_H

#include "model/profile.h"

/* How far one function's weight may move by chance. A flame graph splits a function among its call
 * paths, and a part of weight w (both sides together) may move by sqrt(grain * w) + heaviest. */
struct sb_noise_limit {
    double weight; /* of the whole function, on both sides together */
    double margin; /* for the whole function */
    double grain, heaviest;
};

/* The weights are scaled as their sides say. web/comparison.js has the same rule, and
 * tests/vectors/noise.json holds the two together. */
bool sb_is_noise(const struct sb_noise_limit *limit, double before, double after);

enum { SB_NOISE_SIGMAS = 3 };

struct sb_noise {
    double scale; /* what the earlier profile's weights are multiplied by */
    /* The mean weight of a sample, the earlier one scaled. 0 for a profile that does not say. */
    double before_sample_weight, after_sample_weight;
};

/* `normalize` scales the earlier profile to the total of the later. */
int sb_noise_init(struct sb_noise *noise, const struct sb_profile *before,
                  const struct sb_profile *after, bool normalize);

/* after - scale * before. */
double sb_noise_change(const struct sb_noise *noise, int64_t before, int64_t after);

/* Whether sampling alone explains the change. The weights are as in the profiles, not scaled. */
bool sb_noise_explains(const struct sb_noise *noise, int64_t before, int64_t after);

#endif
