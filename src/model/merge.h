/* Copying samples between profiles: merging, filtering, splitting and stripping labels. */
#ifndef SB_MODEL_MERGE_H
#define SB_MODEL_MERGE_H

#include "model/profile.h"

/* Which samples and labels to copy. A NULL function keeps all. */
struct sb_selection {
    bool (*keep_sample)(void *context, const struct sb_profile *from, size_t sample);
    bool (*keep_label)(void *context, const struct sb_profile *from, const struct sb_label *label);
    void *context;
};

/* Adds the selected samples of `from` (all, if `selection` is NULL), with only the entries they
 * use. The period of `into` grows to cover both, and sample times keep their place on the calendar.
 * `into` gains the types that it lacks, and a sample holds 0 of those that its profile lacked.
 * Failure: -EINVAL, with nothing changed, if they are not of one kind, such as CPU and wall time;
 * -E2BIG if they have too many types between them. */
int sb_profile_merge(struct sb_profile *into, const struct sb_profile *from,
                     const struct sb_selection *selection);

/* Rounds the times of the first `count` samples down to a multiple of `resolution_ns`, and adds up
 * those that then share stack, labels and time. Totals do not change. A resolution of SB_NO_TIME
 * removes the times. */
int sb_profile_coarsen(struct sb_profile *profile, size_t count, int64_t resolution_ns);

/* Gives every sample the text label, in place of any of that name. */
int sb_profile_label_all(struct sb_profile *profile, const char *name, const char *text);

#endif
