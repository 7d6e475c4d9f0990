/* How much of a stored sample's weight is luck.
 *
 * The grain is the weight that one real sample more or less would add or take away. The number of
 * samples is close to a Poisson count, so a weight w of grain g has the variance w * g. */
#ifndef SB_REPORT_SAMPLE_GRAIN_H
#define SB_REPORT_SAMPLE_GRAIN_H

#include "model/profile.h"

/* What a profile says about how its weights were sampled. A type is -1 if there is none. */
struct sb_sampling {
    const struct sb_profile *profile;
    int count_type;               /* counts the real samples in a stored one */
    int objects_type, space_type; /* the two halves of a heap's measure */
    double interval;              /* the mean weight, or the bytes, between two samples */
    double queued_per_running;    /* the time waited for a CPU, for each unit of time on one */
    bool is_of_heap, states_interval;
};

struct sb_sampling sb_sampling_of(const struct sb_profile *profile);

/* How many real samples the stored one holds; 1 if the profile does not say. */
double sb_sample_count(const struct sb_sampling *sampling, size_t sample);

/* The sample's weight is not 0. `previous` is the last one before it with the same labels, or NULL.
 */
double sb_sample_grain(const struct sb_sampling *sampling, size_t sample,
                       const struct sb_sample *previous);

#endif
