/* Background threads that store and send profiles. */
#ifndef SB_BASE_WORKER_H
#define SB_BASE_WORKER_H

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* Returns the mask that the calling thread had. */
sigset_t sb_block_all_signals(void);

/* Starts a thread that takes no signal, so that the other threads get them all, and so that a
 * closed socket or a file size limit is an error and no more. */
int sb_worker_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* The first call of a thread of ours in a host. */
void sb_worker_introduce(const char *name);

/* A condition whose waits ignore steps of the wall clock. */
void sb_condition_init(pthread_cond_t *condition);

/* Returns false once the monotonic time `deadline_ns` has come. */
bool sb_condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex,
                             uint64_t deadline_ns);

#endif
