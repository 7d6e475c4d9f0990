/* Choosing the samples to look at. */
#ifndef SB_REPORT_FILTER_H
#define SB_REPORT_FILTER_H

#include "model/profile.h"

typedef SB_ARRAY(const char *) sb_texts;

/* A sample is kept if it passes every test that is given. Within one list, any entry will do.
 * A pattern is a POSIX extended regular expression, or a whole name as it stands. */
struct sb_filter {
    sb_texts focus;          /* patterns: a function on the stack must match */
    sb_texts ignore;         /* patterns: no function on the stack may match */
    sb_texts threads;        /* patterns of names, or thread ids */
    sb_texts processes;      /* patterns of names, or process ids */
    sb_texts labels;         /* NAME=VALUE; each NAME is a test of its own */
    uint64_t from_ns, to_ns; /* [from, to) since the profile's start; a `to_ns` of 0 is its end */
};

void sb_filter_deinit(struct sb_filter *filter);

bool sb_filter_is_set(const struct sb_filter *filter);

/* Replaces *profile with one that has only the chosen samples, and starts at `from_ns`.
 * Failure: -EINVAL for a bad pattern or a time range without times. */
int sb_filter_apply(const struct sb_filter *filter, struct sb_profile **profile);

#endif
