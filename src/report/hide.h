/* Takes frames out of stacks. Their weight goes to the nearest caller that is left. */
#ifndef SB_REPORT_HIDE_H
#define SB_REPORT_HIDE_H

#include "report/filter.h"

/* The one frame of a stack that has lost all of its own. */
#define SB_NAME_HIDDEN "[hidden]"

struct sb_hiding {
    sb_texts patterns;
    bool inlined, system, interpreter;
};

static inline bool sb_hiding_is_set(const struct sb_hiding *hiding)
{
    return hiding->patterns.count || hiding->inlined || hiding->system || hiding->interpreter;
}

/* Works in place, so the tables keep entries that are unused or equal; sb_profile_merge() into a
 * new profile drops those. Failure: -ENOMEM, or -EINVAL for a bad pattern. */
int sb_hiding_apply(const struct sb_hiding *hiding, struct sb_profile *profile);

/* Makes a copy without the Python interpreter's frames, or sets *out to NULL if the profile has no
 * Python frames. */
int sb_fold_interpreter(const struct sb_profile *profile, struct sb_profile **out);

#endif
