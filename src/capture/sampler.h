/* Samples threads of this process on behalf of another thread, as the library does. The threads
 * need not cooperate, and may end at any time.
 *
 * Context: one thread at a time, never a signal handler. */
#ifndef SB_CAPTURE_SAMPLER_H
#define SB_CAPTURE_SAMPLER_H

#include "capture/target.h"

struct sb_sampler_entry;

/* Starts sampling thread `tid` into capture->ring, with `tag` on each sample. The first call
 * installs the handler, for good; the process must have created a thread by then.
 * Failure: a negative errno; -EINVAL or -ESRCH if the thread has ended, -EAGAIN if timers are
 * short. */
int sb_sampler_add(const struct sb_capture *capture, uint32_t tid, uint64_t tag,
                   struct sb_sampler_entry **out);

/* Once it returns, no handler uses the entry or its capture. Accepts NULL. */
void sb_sampler_remove(struct sb_sampler_entry *entry);

/* Tells the sampler where a complete walk ended, so that it stops copying the thread-local
 * storage that lies above the thread's frames. */
void sb_sampler_set_stack_top(struct sb_sampler_entry *entry, uintptr_t top);

/* Has the thread's next signal make this its alternate signal stack, unless it has one by then.
 * The memory must last as long as the thread. */
void sb_sampler_offer_signal_stack(struct sb_sampler_entry *entry, void *low, size_t size_bytes);

/* In a forked child: forgets every entry. Async-signal-safe. */
void sb_sampler_after_fork(void);

#endif
