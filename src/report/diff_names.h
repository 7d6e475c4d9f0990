/* Gives a function the same name in every run of a comparison. */
#ifndef SB_REPORT_DIFF_NAMES_H
#define SB_REPORT_DIFF_NAMES_H

#include "report/runs.h"

/* A function that one run tells from its namesakes gets that longer name in all.
 * A stripped function is named by its address, which means nothing in another build. So those of a
 * module that the sides do not share all become "MODULE [unnamed]". */
int sb_diff_unify_names(const struct sb_runs *before, const struct sb_runs *after);

#endif
