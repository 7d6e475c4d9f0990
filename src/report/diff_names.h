/* Makes the names of stripped functions comparable between builds. */
#ifndef SB_REPORT_DIFF_NAMES_H
#define SB_REPORT_DIFF_NAMES_H

#include "report/runs.h"

/* Names "MODULE [unnamed]" each stripped function of a build that no run in `others` has. */
int sb_pool_stripped_functions(struct sb_profile *profile, const struct sb_runs *others);

#endif
