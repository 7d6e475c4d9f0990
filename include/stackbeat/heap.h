/* Heap profiles of this process: who allocates, who leaks and who made the peak. */
#ifndef STACKBEAT_HEAP_H
#define STACKBEAT_HEAP_H

#include <stackbeat/stackbeat.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Samples the allocations of every thread, once per `interval_bytes` on average: 1 takes each, and
 * 0 selects 512 KiB. Until it is stopped, each pprof profile of all threads also has the heap's
 * sample types. That includes those of stackbeat_start() and stackbeat_always_on_start().
 * The books are kept in this process, so a crash loses the open profile.
 * The program must link libstackbeat-heap ahead of its allocator, or preload it first.
 * Failure: -ENOTSUP if it has not; -EALREADY; -EINVAL for an interval above 1 GiB. */
STACKBEAT_API int stackbeat_heap_start(uint64_t interval_bytes);

/* Profiles that go on running keep what was in use at this moment.
 * Failure: -EINVAL if the heap is not being sampled. */
STACKBEAT_API int stackbeat_heap_stop(void);

/* An arena, or an allocator inside the executable, reports a block that it hands out, and one that
 * it is about to take back. This serves `stackbeat record --heap` too. Both calls accept NULL, keep
 * errno and never allocate, so they are safe inside an allocator. With no heap profile they do
 * nothing. */
STACKBEAT_API void stackbeat_heap_allocated(const void *block, size_t size_bytes);
STACKBEAT_API void stackbeat_heap_freed(const void *block);

#ifdef __cplusplus
}
#endif
#endif
