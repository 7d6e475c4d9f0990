/* Starting and stopping captures, and giving their threads timers. The agent and the library both
 * sample through this. Context: never a signal handler, unless a function says so. */
#ifndef SB_CAPTURE_CAPTURE_H
#define SB_CAPTURE_CAPTURE_H

#include "capture/target.h"

/* Installs the handler, for good, and lets the capture have targets. Its ring, period and options
 * must be set. Returns false if the signal cannot be taken. */
bool sb_capture_start(struct sb_capture *capture);

/* Once it returns, no handler uses the capture. */
void sb_capture_stop(struct sb_capture *capture);

/* Samples a thread of this process, which need not cooperate, unless the capture does so already.
 * `stack` may be NULL; otherwise the thread's first signal installs it if the thread has none.
 * Failure: -EINVAL or -ESRCH if the thread has ended; -EAGAIN if timers or memory are short. */
int sb_capture_add_thread(struct sb_capture *capture, uint32_t tid, struct sb_signal_stack *stack);
void sb_capture_remove_thread(struct sb_capture *capture, uint32_t tid);

/* The calling thread has been born: each capture that takes new threads samples it. */
void sb_captures_begin_thread(uint32_t tid, uintptr_t thread_pointer);

/* The calling thread ends, or is not to be sampled. */
void sb_captures_end_thread(uint32_t tid);

/* The same, for a thread that lives on and must get no signal of ours. */
void sb_captures_silence_thread(uint32_t tid);

/* In a forked child, where no capture runs until it is started again. */
void sb_captures_forget(void);

/* Whether some running capture has perf clocks, as only one may. */
bool sb_captures_use_perf(void);

/* The kernel sends a timer's signal as the thread leaves a call, with two exceptions: in the middle
 * of io_uring_enter(), and at a tracer's stop before a call. A wait then ends early. So for good,
 * timers count user time only, and no tick in the kernel makes one expire. */
void sb_captures_time_user_only(void);

/* The rest is async-signal-safe. */

/* Thread `tid`, or every thread if it is 0, is about to block SIGTRAP or to use it. Its perf clock
 * moves to the reserved signal. */
void sb_captures_give_up_trap(uint32_t tid);

/* Writes a snapshot of the calling thread into every capture that samples it, as
 * sb_target_write_event() does. Returns how many took it, or -ENOBUFS if one had no room. */
int sb_captures_write_event(const uint64_t registers[SB_REG_COUNT],
                            const struct sb_event_type *event, uint64_t value);

/* Waits until the handlers that are running have returned. */
void sb_captures_wait_for_handlers(void);

/* Stops every clock and undoes what can be undone, for good; see sb_host.is_retired. */
void sb_captures_retire(void);

#endif
