/* Tells whether the ticks see a thread's work fairly, by peeking at its stack between them, while
 * it runs. That is too racy to walk, yet each word should be the same there as often as at the
 * ticks. Unlike a rhythm, this shows in a thread that never sleeps, and in one that a busy
 * scheduler delays.
 */
#ifndef SB_ENGINE_STACK_WATCH_H
#define SB_ENGINE_STACK_WATCH_H

#include "engine/rhythm.h"

struct sb_stack_watch;

/* Watches the outermost words of this copy, or those that `pool` does unless it is NULL. Returns
 * NULL if memory runs out; free() releases it. */
struct sb_stack_watch *sb_stack_watch_create(const struct sb_stack_copy *stack,
                                             const struct sb_stack_watch *pool);

/* `pid` is as base/procfs.h has it. Returns false if peeks at this thread can tell nothing. */
bool sb_stack_watch_peek(struct sb_stack_watch *watch, int pid, uint32_t tid);

/* Adds a timer's sample, whose weight is usually 1. */
enum sb_verdict sb_stack_watch_add(struct sb_stack_watch *watch, const struct sb_stack_copy *stack,
                                   double weight);

/* Threads that end before a verdict are judged together, in a pool. Give it samples until this
 * returns true, and then make watches for it. */
bool sb_stack_watch_prime_pool(struct sb_stack_watch *pool, const struct sb_stack_copy *stack);

/* Adds a watch to its pool, unless it was too short to be of use. Returns whether it did. */
bool sb_stack_watch_pool(struct sb_stack_watch *pool, const struct sb_stack_watch *watch);

enum sb_verdict sb_stack_watch_judge_pool(const struct sb_stack_watch *pool);

#endif
