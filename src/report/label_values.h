/* The values that a label has in a profile, and their weights. */
#ifndef SB_REPORT_LABEL_VALUES_H
#define SB_REPORT_LABEL_VALUES_H

#include "model/profile.h"
#include "report/tally.h"

/* Makes a row for each value that has weight, heaviest first, and one for the samples without the
 * label. A row's part is its blocked weight and its note a label set that has the value. Its
 * members are the different values of the label `member_name`, which may be NULL. */
int sb_label_values(const struct sb_profile *profile, const char *name, const char *member_name,
                    struct sb_tally *out);

/* The label's text, or its number in `buffer`. */
const char *sb_label_spell(const struct sb_profile *profile, const struct sb_label *label,
                           char buffer[24]);

/* Whether any sample has the label. */
bool sb_label_is_used(const struct sb_profile *profile, const char *name);

struct sb_label_hint {
    char text[384];
};

/* To end a sentence about a test that found nothing: the label's values and the nearest to `value`
 * or, if there is no such label, the labels that there are. */
struct sb_label_hint sb_label_hint(const struct sb_profile *profile, const char *name,
                                   const char *value);

#endif
