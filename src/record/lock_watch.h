/* What the command adds to a profile of locks: its types, and which processes' locks are not seen.
 */
#ifndef SB_RECORD_LOCK_WATCH_H
#define SB_RECORD_LOCK_WATCH_H

#include "record/recorder.h"

/* Sets the recorder's `has_locks`. */
int sb_lock_watch_add(struct sb_recorder *recorder);

int sb_lock_watch_close_window(struct sb_recorder *recorder);

#endif
