/* Carries jobs from the sampling thread to their delivery. Without an executor, nothing is queued
 * or copied: a job runs as it is sent. Context: the sampling thread. */
#ifndef SB_LIBRARY_JOB_QUEUE_H
#define SB_LIBRARY_JOB_QUEUE_H
#include "library/delivery.h"

/* Never fails or drops: if the queue is full or memory is short, the caller does the work. */
void sb_job_queue_send(struct sb_profiler_delivery *delivery, const struct sb_job *job);

/* Does the work that the executor has left waiting too long. Returns when to call again. */
uint64_t sb_job_queue_tend(void);

void sb_job_queue_set_executor(stackbeat_post_function *post, void *context);

void sb_job_queue_after_fork(void);

#endif
