/* Lock contention as Go serves it: the waiters are its "block" profile, the holders its "mutex". */
#ifndef SB_FLEET_LOCK_SIDES_H
#define SB_FLEET_LOCK_SIDES_H

#include "model/profile.h"

enum sb_lock_side { SB_WAITERS, SB_HOLDERS, SB_LOCK_SIDES };

/* Adds one side of a profile to `*total`, which it creates if that is NULL. Does nothing unless the
 * profile has the types of locks. */
int sb_lock_side_add(struct sb_profile **total, const struct sb_profile *profile,
                     enum sb_lock_side side);

#endif
