/* Tells whether a thread that never sleeps keeps in step with the tick. Every tick finds such a
 * thread, so its timing shows nothing. But its stack can be peeked at between ticks, while it runs.
 * That is too racy to walk, yet each word should be the same there as often as at the ticks. */
#ifndef SB_ENGINE_STACK_WATCH_H
#define SB_ENGINE_STACK_WATCH_H

#include "engine/rhythm.h"

struct sb_stack_watch;

/* Watches the outermost words of this copy. Returns NULL if memory runs out; free() releases it. */
struct sb_stack_watch *sb_stack_watch_create(const struct sb_stack_copy *stack);

/* `pid` is as base/procfs.h has it. Returns false if the thread cannot be read. */
bool sb_stack_watch_peek(struct sb_stack_watch *watch, int pid, uint32_t tid);

/* Adds a timer's sample. It is held against the latest peek, if the thread has run ever since. */
enum sb_verdict sb_stack_watch_add(struct sb_stack_watch *watch, const struct sb_stack_copy *stack,
                                   uint64_t running_since_ns);

#endif
