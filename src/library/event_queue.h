/* Carries events from the sampling thread to their delivery. Without an executor, nothing is queued
 * or copied: an event is handled as it is sent. */
#ifndef SB_LIBRARY_EVENT_QUEUE_H
#define SB_LIBRARY_EVENT_QUEUE_H

#include "library/delivery.h"

/* Context: the sampling thread. */

/* Never fails or drops: if the queue is full or memory is short, the caller does the work. */
void sb_event_send(const struct sb_event *event);

/* Whether the next event is likely to be queued. */
bool sb_event_queue_is_in_use(void);

/* Does the work that the executor has left waiting too long. Returns when to call again. */
uint64_t sb_event_queue_tend(void);

void sb_event_queue_after_fork(void);

#endif
