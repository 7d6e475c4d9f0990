/* Finds what a user probably meant to type. */
#ifndef SB_REPORT_NEAREST_H
#define SB_REPORT_NEAREST_H

#include "report/frames.h"

/* Start with only `wanted` set, and offer it every candidate. */
struct sb_nearest {
    const char *wanted;
    char best[160];        /* empty if nothing is near */
    char hint[192];        /* to end a sentence with: "; the nearest is 'BEST'", or empty */
    size_t edits, surplus; /* how far the best is */
};

/* Any part of the candidate may be what was meant. Of equals, the shortest and then the first wins.
 */
void sb_nearest_offer(struct sb_nearest *nearest, const char *candidate);

/* The function that is nearest to a pattern, or the module for one of modules. With `sums`, only
 * frames that have weight are candidates. */
struct sb_nearest sb_nearest_frame(const char *pattern, const struct sb_frames *frames,
                                   const struct sb_frame_sum *sums);

#endif
