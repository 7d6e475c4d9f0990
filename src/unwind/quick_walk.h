/* The fast path. Nearly every stack consists of fixed rules that count from SP or the frame
 * pointer, so the other registers need not be restored. */
#ifndef SB_UNWIND_QUICK_WALK_H
#define SB_UNWIND_QUICK_WALK_H

#include "unwind/cursor.h"

/* Tries to finish the walk, and returns how it ended. Otherwise it returns SB_STEP_MOVED with the
 * cursor as it was, and `*declined_at` gets the frame count at which it met something else. */
enum sb_step sb_quick_walk(struct sb_cursor *cursor, size_t *declined_at);

#endif
