/* Tags are labels that hold for a whole recording, such as env=production. A comment in the
 * profile marks each one, so that an uploader can tell them from labels with endless values. */
#ifndef SB_SPOOL_SPOOL_TAGS_H
#define SB_SPOOL_SPOOL_TAGS_H

#include "model/profile.h"

/* With the labels that an upload adds, these stay within Pyroscope's limits. */
enum {
    SB_TAGS_MAX = 20,
    SB_TAG_MAX_NAME_BYTES = 128,
    SB_TAG_MAX_VALUE_BYTES = 2048,
};

struct sb_tag {
    char *name;
    const char *value; /* in the allocation of `name` */
};

/* A zeroed one is empty. */
struct sb_tags {
    struct sb_tag items[SB_TAGS_MAX];
    size_t count;
};

/* Adds a copy of "NAME=VALUE", in place of any tag of that name. */
int sb_tags_add(struct sb_tags *tags, const char *assignment);
void sb_tags_deinit(struct sb_tags *tags);

/* Labels every sample with each tag. */
int sb_tags_apply(const struct sb_tags *tags, struct sb_profile *profile);

/* Only marks a label that every sample has, or will have, as a tag. */
int sb_tag_mark(struct sb_profile *profile, const char *name);

/* The name of the tag that a profile's comment marks, or NULL for any other comment. */
const char *sb_tag_marked_by(const char *comment);

#endif
