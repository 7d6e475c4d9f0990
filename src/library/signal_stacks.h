/* Without the wrappers: room for the kernel's signal frame, which takes a few KiB of the stack that
 * a signal finds.
 *
 * A thread that has no alternate signal stack is given one, so that it can run on fibers of any
 * size. The thread that starts a profiler gets it at once. No other can be made to run code but by
 * a signal, so it gets it as its first signal returns. */
#ifndef SB_LIBRARY_SIGNAL_STACKS_H
#define SB_LIBRARY_SIGNAL_STACKS_H

#include "capture/signal_stack.h"

/* Whether the wrappers, ours or the agent's, give each thread a stack at its birth. Then the next
 * two do nothing, as they do if memory is short. Context: not under sb_lock(). */
bool sb_threads_have_signal_stacks(void);
void sb_signal_stack_give_own(void);

/* Returns a stack to offer to the thread, or NULL. */
struct sb_signal_stack *sb_signal_stack_for(uint32_t tid);

/* Returns the lowest address of a thread's stack if it is small enough for that first signal to be
 * a danger, or else 0. */
uintptr_t sb_find_small_stack(uint32_t tid);

/* Whether the thread has so far kept a signal frame's distance from the end of that stack. */
bool sb_small_stack_has_room(uint32_t tid, uintptr_t low);

void sb_signal_stacks_after_fork(void);

#endif
