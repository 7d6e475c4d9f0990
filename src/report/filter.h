/* Choosing the samples to look at. */
#ifndef SB_REPORT_FILTER_H
#define SB_REPORT_FILTER_H

#include "model/profile.h"

typedef SB_ARRAY(const char *) sb_texts;

/* A sample is kept if it passes every test that is given. Within one list, any entry will do.
 * For patterns, see pattern.h. */
struct sb_filter {
    sb_texts focus;          /* patterns: a function on the stack must match */
    sb_texts ignore;         /* patterns: no function on the stack may match */
    sb_texts threads;        /* patterns of names, or thread ids */
    sb_texts processes;      /* patterns of names, or process ids */
    sb_texts labels;         /* such as NAME=VALUE; each NAME is a test of its own */
    uint64_t from_ns, to_ns; /* [from, to) since the profile's start; a `to_ns` of 0 is its end */
};

/* A sentence that names the test which left no sample, and what would have matched. */
struct sb_why_empty {
    char text[512];
};

void sb_filter_deinit(struct sb_filter *filter);

bool sb_filter_is_set(const struct sb_filter *filter);

/* Keeps only the chosen samples, and starts the profile at `from_ns`. The other tables keep their
 * unused entries. `why_empty` is set if no sample is left.
 * Failure: -EINVAL for a bad pattern or a time range without times. */
int sb_filter_apply(const struct sb_filter *filter, struct sb_profile *profile,
                    struct sb_why_empty *why_empty);

#endif
