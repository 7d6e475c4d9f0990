/* Steps out of the functions in which Go's runtime changes stacks. */
#ifndef SB_UNWIND_GO_H
#define SB_UNWIND_GO_H

#include "unwind/cursor.h"

/* Goes on from a frame whose step gave SB_STEP_OTHER_STACK. The caller records the frame that
 * SB_STEP_MOVED leads to. */
enum sb_step sb_go_cross(struct sb_cursor *cursor);

#endif
