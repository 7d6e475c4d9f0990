/* The profile that a flame graph draws: the one given or, with a baseline, the two in one. */
#ifndef SB_REPORT_FORMATS_FLAME_INPUT_H
#define SB_REPORT_FORMATS_FLAME_INPUT_H

#include "report/diff.h"
#include "report/formats/output.h"

/* The label of the baseline's samples in a comparison. The others have no labels. */
#define SB_LABEL_BASELINE "baseline"

struct sb_flame_input {
    const struct sb_profile *profile;
    const char *title; /* as asked for, or the name of the program */
    /* Set only with a baseline, and then the same as `profile`. Its frames have only their stable
     * names, so that they match across builds. Its weights are not yet scaled. */
    struct sb_profile *comparison;
    const struct sb_diff *diff;
};

/* Release with sb_flame_input_deinit(), even after a failure.
 * Failure: -EINVAL for a negative weight, which has no width, or -ENOMEM. */
int sb_flame_input_init(struct sb_flame_input *input, const struct sb_profile *profile,
                        const struct sb_output_options *options);
void sb_flame_input_deinit(struct sb_flame_input *input);

#endif
