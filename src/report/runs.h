/* One side of a comparison: the runs of a job. */
#ifndef SB_REPORT_RUNS_H
#define SB_REPORT_RUNS_H

#include "model/profile.h"

/* A zeroed one is empty. */
struct sb_runs {
    const char *path; /* as the user gave it */
    SB_ARRAY(char *) files;
    SB_ARRAY(struct sb_profile *) profiles;
    bool is_spool;
};

/* Sets `files` to the profiles in a folder of runs, by name. Anything else is one run: a file, or a
 * spool, whose files are the windows of a recording. */
int sb_runs_find(struct sb_runs *runs, const char *path);

/* Releases the profiles too. */
void sb_runs_deinit(struct sb_runs *runs);

/* Adds up the runs in a new profile, which the caller destroys even after a failure. */
int sb_runs_merge(const struct sb_runs *runs, struct sb_profile **out);

#endif
