/* Adds a run to the sums of a comparison. */
#ifndef SB_REPORT_DIFF_TALLY_H
#define SB_REPORT_DIFF_TALLY_H

#include "report/diff.h"

/* `side` is SB_BEFORE or SB_AFTER. Functions that are new get rows. */
int sb_diff_tally(struct sb_diff *diff, int side, const struct sb_profile *run);

#endif
