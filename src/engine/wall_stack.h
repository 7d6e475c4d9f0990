/* Reads the stack and the labels of a blocked thread, for its ledger. */
#ifndef SB_ENGINE_WALL_STACK_H
#define SB_ENGINE_WALL_STACK_H
#include "engine/wall_ledger.h"

/* Runs the capture hooks for a thread that the latest look found blocked, into the terms' buffer.
 * Returns false, with no extra bytes in the snapshot, if the thread has run since. */
bool sb_wall_capture_extra(struct sb_wall_thread *thread, struct sb_wall_context *context,
                           struct sb_snapshot *snapshot);

/* As sb_blocked_thread_look(), and with extra bytes if the stack was read. */
int sb_wall_read_stack(struct sb_wall_thread *thread, struct sb_wall_context *context,
                       struct sb_snapshot *out);

/* Walks what was read into `thread->blocked`, reading more if need be. Returns the thread's state
 * in the end, as above. */
int sb_wall_keep_stack(struct sb_wall_thread *thread, struct sb_wall_context *context,
                       const struct sb_snapshot *snapshot);

#endif
