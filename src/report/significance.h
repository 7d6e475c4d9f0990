/* How far a weight must move between two sets of runs before chance cannot explain it.
 *
 * There are two ways to show a change. The weight itself may move, by Welch's t-test. Or it may
 * move against the rest of the program in the same runs, which still shows when a busy machine
 * makes whole runs slower. docs/diff.md has the reasoning. */
#ifndef SB_REPORT_SIGNIFICANCE_H
#define SB_REPORT_SIGNIFICANCE_H

#include "report/noise.h"

#include <stddef.h>

enum { SB_BEFORE, SB_AFTER, SB_SIDES };

/* One weight, such as a function's self time, summed over the runs of a side. */
struct sb_run_sums {
    double weight, squares;
    double products; /* of the weight and its run's total */
    double variance; /* from sampling */
    double heaviest; /* not a sum: the largest grain */
};

/* What all the weights of a comparison have in common. */
struct sb_experiment {
    struct sb_experiment_side {
        double runs;
        double factor; /* for the weights; 1 unless only shares are compared */
        double grain;  /* of the average sample */
        struct sb_run_sums total;
    } sides[SB_SIDES];
    double typical_ratio;    /* after / before, of the median function */
    double unsampled_change; /* time that any function may have lost or gained unseen */
    bool is_total_measured;  /* samples only divide a total that the kernel gave */
    bool is_timed;           /* the weights depend on the machine's speed */
    bool is_one_after_the_other;
    bool compares_shares;
};

struct sb_change {
    double before, after; /* the means of a run */
    struct sb_noise_limit limit;
    bool is_noise;
    /* The change that was shown, less what the machine's speed explains; 0 for noise. */
    double proven;
    /* The smallest growth that stands out from the variation that the runs themselves show. */
    double resolution;
};

/* The mean of a run. */
double sb_mean_weight(const struct sb_experiment *experiment, int side,
                      const struct sb_run_sums *sums);

/* The standard deviation of a side's totals, as a share of their mean; 0 for one run. */
double sb_total_variation(const struct sb_experiment *experiment, int side);

struct sb_change sb_judge_change(const struct sb_experiment *experiment,
                                 const struct sb_run_sums sums[SB_SIDES]);

/* The resolution to expect of so many runs a side, recorded in turn. */
double sb_forecast_resolution(const struct sb_experiment *experiment,
                              const struct sb_run_sums sums[SB_SIDES], double runs);

#endif
