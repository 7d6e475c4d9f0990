/* Chooses the labels that go to Pyroscope. It makes a series of every combination of text labels,
 * and has room for a few thousand, so any label that is not known to have few values stays home. */
#ifndef SB_FLEET_SERIES_H
#define SB_FLEET_SERIES_H

#include "spool/spool_tags.h"

enum { SB_SERIES_MAX_LABELS = 30 };

struct sb_series_policy {
    const char *service;
    const char *hostname;         /* unless a label of that name is set */
    const struct sb_tags *labels; /* for every profile, in place of its own; may be NULL */
    const char *const *kept_names;
    size_t kept_count;
};

struct sb_series_label {
    char name[SB_TAG_MAX_NAME_BYTES + 1];
    const char *value; /* NULL if it differs between samples, and so stays on them */
    uint32_t source;   /* if it stays: its name as a string of the profile */
};

/* Points into the policy and the profile. The first label is the type of the profile. */
struct sb_series {
    struct sb_series_label labels[SB_SERIES_MAX_LABELS];
    size_t count;
};

/* Failure: -EINVAL if the labels are more than Pyroscope takes. */
int sb_series_choose(const struct sb_series_policy *policy, const char *type,
                     const struct sb_profile *profile, struct sb_series *out);

/* Whether a label stays on its samples. */
bool sb_series_keeps_label(const struct sb_series *series, const struct sb_profile *profile,
                           const struct sb_label *label);

/* Adds those that the heap's types need. */
int sb_series_add_heap_labels(struct sb_series *series, const struct sb_profile *profile);

#endif
