/* The lock on what the sampling thread shares with the owners of profilers, and how each wakes the
 * other. Call sb_library_prepare() before it is first taken. */
#ifndef SB_LIBRARY_LOCK_H
#define SB_LIBRARY_LOCK_H

#include <stdbool.h>
#include <stdint.h>

void sb_lock_init(void);
void sb_lock_after_fork(void);

/* No callback runs under it. */
void sb_lock(void);
void sb_unlock(void);

/* Sleeps until a change is announced, such as that a profile has begun or completed. Returns false
 * at the deadline. Both require the lock. */
bool sb_wait_for_change(uint64_t deadline_ns);
void sb_announce_change(void);

/* The futex on which the sampling thread sleeps. */
extern _Atomic uint32_t sb_wakeups;
void sb_sampling_thread_wake(void);

/* Counts the changes to which threads are profiled. Noting one requires the lock. */
uint64_t sb_sampling_thread_changes(void);
void sb_sampling_thread_note_change(void);

/* Whether this thread runs the library's callbacks, and so cannot wait for a profile. What it
 * allocates meanwhile is left out of heap profiles. */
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

#endif
