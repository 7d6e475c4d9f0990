/* An inlined function is told from its namesakes, as in "helper (a.c)", only in a profile that has
 * samples of them. So two profiles of one program may name it differently. */
#ifndef SB_MODEL_NAMESAKES_H
#define SB_MODEL_NAMESAKES_H

#include "model/profile.h"

/* Gives the functions of `into` the longer names that they have in `from`, which may be the same
 * profile. Failure: -ENOMEM. */
int sb_profile_adopt_names(struct sb_profile *into, const struct sb_profile *from);

#endif
