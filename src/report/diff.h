/* What grew and shrank between two profiles. */
#ifndef SB_REPORT_DIFF_H
#define SB_REPORT_DIFF_H

#include "report/frames.h"
#include "report/noise.h"
#include "report/top.h"

struct sb_diff_row {
    const struct sb_named_frame *frame;
    struct sb_frame_sum before, after;
};

struct sb_diff {
    const struct sb_profile *after;
    struct sb_noise noise;
    int64_t before_total, after_total;
    SB_ARRAY(struct sb_diff_row) rows; /* one for each function of either profile */
    struct sb_frames before_frames, after_frames;
};

/* A stripped function is named by its address, which means nothing in another build. So, in both
 * profiles, this gives one name to all such functions of a module that they do not share.
 * Release with sb_diff_deinit(), even after a failure.
 * Failure: -EINVAL if the profiles measure different things. */
int sb_diff_init(struct sb_diff *diff, struct sb_profile *before, struct sb_profile *after,
                 bool normalize);
void sb_diff_deinit(struct sb_diff *diff);

/* Prints the totals and at most `rows` functions: real changes first, the largest first. */
void sb_diff_print(struct sb_diff *diff, enum sb_top_order order, size_t rows, FILE *stream);

/* The largest growth beyond noise, of the total or of a function's self or total weight, as a
 * percentage of the earlier total; 0 if there is none. `*name` is NULL for the total. */
double sb_diff_largest_growth(const struct sb_diff *diff, const char **name);

#endif
