/* Lock contention in this process: who waits, and who makes them wait. */
#ifndef STACKBEAT_LOCKS_H
#define STACKBEAT_LOCKS_H

#include <stackbeat/stackbeat.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Measures the waits for locks that begin from now on. Until it is stopped, each pprof profile of
 * all threads also has the sample types contentions, delay and caused_delay. That includes those of
 * stackbeat_start() and stackbeat_always_on_start().
 * The program must link libstackbeat-locks, or preload it.
 * Failure: -ENOTSUP if it has not; -EALREADY. */
STACKBEAT_API int stackbeat_locks_start(void);

/* Failure: -EINVAL if locks are not being measured. */
STACKBEAT_API int stackbeat_locks_stop(void);

#ifdef __cplusplus
}
#endif
#endif
