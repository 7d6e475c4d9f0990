/* The one thread that serves all profilers, and the lock on what it shares with their owners. It
 * exists only while there is a profile to finish or an alarm to ring. */
#ifndef SB_LIBRARY_SAMPLING_THREAD_H
#define SB_LIBRARY_SAMPLING_THREAD_H

#include <stdbool.h>
#include <stdint.h>

struct stackbeat_profiler;

/* Pins the library and registers its fork handlers. Call it before the lock is first taken. */
int sb_sampling_thread_prepare(void);

/* Only the second of those. */
int sb_watch_forks(void);

/* No callback runs under it. */
void sb_lock(void);
void sb_unlock(void);

/* Sleeps until a profile may have begun or completed. Returns false at the deadline. Requires: the
 * lock. */
bool sb_wait_for_change(uint64_t deadline_ns);

void sb_sampling_thread_wake(void);

/* Counts the changes to which threads are profiled. Noting one requires the lock. */
uint64_t sb_sampling_thread_changes(void);
void sb_sampling_thread_note_change(void);

/* The running profilers, linked by `next`. Requires: the lock. */
struct stackbeat_profiler *sb_sampling_thread_profilers(void);
bool sb_sampling_thread_has_profilers(void);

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

/* The CPU time that its work has taken. Context: that thread. */
uint64_t sb_sampling_thread_cpu_ns(void);

/* The last step of delivery. The profiler may be freed before this returns. */
void sb_sampling_thread_complete(struct stackbeat_profiler *profiler);

/* If the thread has nothing left to do, waits until it is gone. */
void sb_sampling_thread_join_if_idle(void);

/* Whether this thread runs the library's callbacks, and so cannot wait for a profile. */
bool sb_is_in_callback(void);
/* Returns what it was. */
bool sb_set_in_callback(bool value);

/* Tells a process from its forked children, even those that have its pid in a new namespace. */
struct sb_process_mark {
    int pid;
    uint32_t forks;
};
struct sb_process_mark sb_mark_this_process(void);
bool sb_is_this_process(struct sb_process_mark mark);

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
