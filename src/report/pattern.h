/* The rule by which a user's pattern matches names; docs/report.md states it. */
#ifndef SB_REPORT_PATTERN_H
#define SB_REPORT_PATTERN_H

#include "report/frames.h"

struct sb_pattern {
    const char *given;
    char *text;             /* without prefixes */
    struct sb_regex *regex; /* NULL if it is only text, */
    char flaw[80];          /* for this reason */
    bool of_module, ignore_case;
};

/* `given` must outlive it. Release with sb_pattern_deinit(), even after a failure. */
int sb_pattern_init(struct sb_pattern *pattern, const char *given);
void sb_pattern_deinit(struct sb_pattern *pattern);

/* For the name of anything but a function. */
bool sb_pattern_matches(const struct sb_pattern *pattern, const char *text);

/* Fails with the flaw of a pattern that is only text, for when it has matched nothing.
 * `hint` ends the sentence. */
int sb_pattern_check(const struct sb_pattern *pattern, const char *hint);

/* Sets `mark` in `of_frame` for each frame that matches.
 * Failure: -ENOMEM, or as sb_pattern_check() if none does. */
int sb_pattern_mark_frames(const char *given, const struct sb_frames *frames, uint8_t mark,
                           uint8_t *of_frame);

#endif
