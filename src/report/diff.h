/* What grew and shrank between two profiles, or two sets of runs. */
#ifndef SB_REPORT_DIFF_H
#define SB_REPORT_DIFF_H

#include "model/inspect.h"
#include "report/runs.h"
#include "report/significance.h"
#include "report/top.h"

struct sb_diff_row {
    const char *name; /* the stable one: see sb_name_stable() */
    enum sb_frame_kind kind;
    struct sb_change self, total;
    /* What its growth is a share of: the earlier total or, in a wall profile, the part of that
     * which belongs to the threads that run the function. */
    double base;

    /* Summed over the runs. */
    struct sb_run_sums self_sums[SB_SIDES], total_sums[SB_SIDES];
    double thread_weight[SB_SIDES];
};

struct sb_diff_side {
    const char *path;
    const struct sb_profile *first_run;
    size_t run_count;
    bool is_spool;
    double scale; /* turns the sum of all runs into the weight that is compared */
    int64_t first_unix_ns, last_unix_ns; /* when the first and last run began; 0 if unknown */

    /* Summed over the runs. */
    int64_t samples; /* 0 if the profiles do not count them */
    uint64_t lost_samples;
    double duration_ns, unsampled_weight;
    double grain_count, grain_sum;
    double running_weight, running_variance; /* of what was sampled, rather than measured */
};

struct sb_diff {
    struct sb_diff_side before, after;
    struct sb_experiment experiment;
    struct sb_diff_row all;
    SB_ARRAY(struct sb_diff_row) rows; /* for the functions of either side; some weigh nothing */
    /* The smallest growth that would have shown wherever it fell, as a percentage of its base. */
    double resolution_percent;
    SB_ARRAY(char *) notes; /* sentences on how sound the comparison is */

    /* Private. The id of a name is the index of its row. */
    struct sb_profile *names;
};

struct sb_diff_options {
    bool normalize;   /* scale the earlier side to the total of the later */
    bool is_filtered; /* the profiles hold only some of their samples */
};

/* Each side has at least one run, and its profiles must outlive the diff.
 * Functions in them may be renamed: see sb_diff_unify_names().
 * Release with sb_diff_deinit(), even after a failure.
 * Failure: -EINVAL if the profiles measure different things. */
int sb_diff_init_runs(struct sb_diff *diff, const struct sb_runs *before,
                      const struct sb_runs *after, struct sb_diff_options options);
/* The same for one run a side. */
int sb_diff_init(struct sb_diff *diff, struct sb_profile *before, struct sb_profile *after,
                 bool normalize);
void sb_diff_deinit(struct sb_diff *diff);

/* Returns the row of the whole profile if there is no such function. */
const struct sb_diff_row *sb_diff_find(const struct sb_diff *diff, const char *stable_name);

/* Whether the row is code, or the whole profile. Weight that moves to [unsampled] or [truncated]
 * says something of the recording, and nothing of the program. */
bool sb_diff_row_is_code(const struct sb_diff_row *row);

/* A weight as a percentage of the row's base; infinite if that is 0 and the weight is not. */
static inline double sb_diff_percent(const struct sb_diff_row *row, double weight)
{
    return weight == 0 ? 0 : 100 * weight / row->base;
}

/* The largest proven growth, of the total or of a function's self or total weight, as a percentage
 * of its base; 0 if there is none. `*name` is NULL for the total. */
double sb_diff_largest_growth(const struct sb_diff *diff, const char **name);

/* Prints the two sides, the totals, at most `rows` functions and the notes. */
int sb_diff_print(const struct sb_diff *diff, enum sb_top_order order, size_t rows, FILE *stream);

#endif
