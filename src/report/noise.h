/* Tells a real change between two profiles from chance. */
#ifndef SB_REPORT_NOISE_H
#define SB_REPORT_NOISE_H

#include <stdbool.h>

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

#endif
