/* The profilers that have been started, and what the sampling thread and delivery do to one. */
#ifndef SB_LIBRARY_PROFILERS_H
#define SB_LIBRARY_PROFILERS_H

#include "library/profiler.h"

/* Linked by `next`. Following the links requires the lock, or being the sampling thread. */
struct stackbeat_profiler *sb_profilers_running(void);

/* These two require the lock. */
bool sb_profilers_are_unfinished(void);
void sb_profilers_add(struct stackbeat_profiler *profiler);

/* It samples no more. Context: the sampling thread. */
void sb_profilers_remove(struct stackbeat_profiler *profiler);

/* The last step of delivery. The profiler may be freed before this returns. */
void sb_profiler_complete(struct stackbeat_profiler *profiler);

void sb_profilers_after_fork(void);

/* The CPU time that serving them has taken, on whichever threads have had that work. Context: the
 * one that has it now, which says when it begins and ends. */
uint64_t sb_profilers_cpu_ns(void);
void sb_profilers_set_serving(bool is_serving);

/* Waits, for a second at most, until those that are due have begun. Requires: the lock. */
void sb_profilers_wait_until_begun(void);

/* Keeps the result, and this thread's error sentence, for stackbeat_profiler_wait(). */
void sb_profiler_set_result(struct stackbeat_profiler *profiler, int result);

/* Destroys the contexts of the builder and the unwinders. */
void sb_profiler_destroy_hooks(struct stackbeat_profiler *profiler);

void sb_profiler_free(struct stackbeat_profiler *profiler);

/* Lets a later thread that has this id be added. */
void sb_profiler_forget_added(struct stackbeat_profiler *profiler, uint32_t tid);

/* Requires: the lock. */
bool sb_profiler_covers(const struct stackbeat_profiler *profiler, uint32_t tid);

bool sb_profiler_has_completed(struct stackbeat_profiler *profiler);

#endif
