/* The sample types and labels of lock contention. */
#ifndef SB_MODEL_LOCKS_H
#define SB_MODEL_LOCKS_H

#include "model/profile.h"

/* The first two are Go's, and go to the waiter. The last goes to the holder. */
#define SB_TYPE_CONTENTIONS "contentions"
#define SB_TYPE_DELAY "delay"
#define SB_TYPE_CAUSED_DELAY "caused_delay"

#define SB_LABEL_LOCK "lock" /* text */
/* On a wait that was under way when its profile ended: */
#define SB_LABEL_LOCK_WAIT "lock_wait"     /* text: one of the two below */
#define SB_LABEL_LOCK_HOLDER "lock_holder" /* number: a thread, if it is known */
#define SB_WAIT_UNFINISHED "unfinished"
#define SB_WAIT_DEADLOCK "deadlock"

/* A comment that begins with this says why the samples of locks are incomplete. */
#define SB_LOCKS_NOTE_PREFIX "locks: "

bool sb_profile_has_locks(const struct sb_profile *profile);

/* A profile of locks has the types even if nobody has waited. */
int sb_profile_add_lock_types(struct sb_profile *profile);

/* Gives a profile of one side Go's period, and has it call the holders' time delay too. */
int sb_locks_name_as_go(struct sb_profile *profile);

/* Whether a function only passes its caller's wish for a lock on. */
bool sb_is_locking_code(const char *function);

#endif
