/* The one thread that serves all profilers. It exists only while there is a profile to finish or an
 * alarm to ring. */
#ifndef SB_LIBRARY_SAMPLING_THREAD_H
#define SB_LIBRARY_SAMPLING_THREAD_H

#include <stdbool.h>
#include <stdint.h>

struct stackbeat_profiler;

/* Starts a profiler, and the thread if need be. Failure: -EALREADY, or no thread or memory. */
int sb_sampling_thread_add(struct stackbeat_profiler *profiler, uint64_t start_ns);

/* Stops every profile and alarm, and waits until the deadline for the thread to be gone. */
void sb_sampling_thread_stop_all(uint64_t deadline_ns);

/* One more thread of the library's. */
struct sb_companion {
    void (*stop)(void *context); /* tells it to finish; called under the lock */
    void (*park)(void *context); /* ends it at once, and keeps its work for `resume` */
    void (*resume)(void *context);
    void *context;
};

/* NULL says that there is none. It is stopped if the program's own threads have all ended. */
void sb_sampling_thread_set_companion(const struct sb_companion *companion);

/* Ends the library's threads while the profiles stay open. Returns false, having done nothing,
 * unless that leaves the caller as the only thread. */
bool sb_sampling_thread_park(void);

/* Starts them again. If that is refused, the profiles complete on the calling thread. */
void sb_sampling_thread_resume(void);

/* If the thread has nothing left to do, waits until it is gone. */
void sb_sampling_thread_join_if_idle(void);

/* Counts the companion too. */
int sb_count_own_threads(void);

void sb_sampling_thread_after_fork(void);

/* Calls `ring` on the sampling thread. It returns when to be called again, or 0 for never. */
struct sb_alarm {
    uint64_t (*ring)(void *context);
    void *context;
    uint64_t due_ns;
    struct sb_alarm *next;
};

int sb_alarm_add(struct sb_alarm *alarm);

/* Once it returns, `ring` is not running. Accepts an alarm that was never added. */
void sb_alarm_remove(struct sb_alarm *alarm);

#endif
