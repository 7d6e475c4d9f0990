/* Tests of samples' labels: those of --label, --thread and --process. */
#ifndef SB_REPORT_LABEL_FILTER_H
#define SB_REPORT_LABEL_FILTER_H

#include "report/filter.h"

/* Refuses an argument of --label that is not a test. */
int sb_label_test_check(const char *test);

/* Sets `mark` in `of_label_set` for each set that fails. If one test alone leaves no sample,
 * `why_empty` says what the profile has instead. Failure: -ENOMEM, or -EINVAL for a bad pattern. */
int sb_label_filter_mark(const struct sb_filter *filter, const struct sb_profile *profile,
                         uint8_t mark, uint8_t *of_label_set, struct sb_why_empty *why_empty);

#endif
