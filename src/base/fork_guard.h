/* Keeps fork() out of a stretch of code that holds what a child must not inherit, such as the
 * loader's lock. The wait is bounded, as that code may itself be waiting for the thread that forks.
 */
#ifndef SB_BASE_FORK_GUARD_H
#define SB_BASE_FORK_GUARD_H

void sb_fork_guard_enter(void);
void sb_fork_guard_leave(void);

/* Give these to pthread_atfork(). */
void sb_fork_guard_before_fork(void);
void sb_fork_guard_after_fork_in_parent(void);
void sb_fork_guard_after_fork_in_child(void);

#endif
