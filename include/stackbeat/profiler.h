/* A profiler takes one profile. Any number can run at once, on the same threads or on others. */
#ifndef STACKBEAT_PROFILER_H
#define STACKBEAT_PROFILER_H

#include <stackbeat/unwinder.h>

#ifdef __cplusplus
extern "C" {
#endif

struct stackbeat_profiler;

/* What can stand in place of a thread's id. */
enum {
    STACKBEAT_THIS_THREAD = 0,
    STACKBEAT_ALL_THREADS = -1,  /* later ones too */
    STACKBEAT_ADDED_THREADS = -2 /* those given to stackbeat_profiler_add_thread() */
};

/* The profile completes at the first of: `sample_count`, `duration_ns`, a stop, or the end of its
 * one thread. */
struct stackbeat_profiler_options {
    uint32_t size;
    int32_t thread;
    uint32_t clock; /* an enum stackbeat_clock */
    /* Failed captures count. For several threads on the wall clock, it counts rounds of them. */
    uint32_t sample_count;
    uint64_t interval_ns; /* required; from 100 microseconds to a year */
    uint64_t initial_delay_ns;
    uint64_t duration_ns; /* counts from the end of the delay */

    /* Required. If creation succeeds the profiler owns the builder's context. */
    const struct stackbeat_builder *builder;

    /* Runs on the sampling thread at each interval of wall time, ahead of that interval's captures,
     * so that the process-wide items it sets are in them. The rules for builders apply. */
    void (*before_sample)(void *context);
    /* For tests: runs after a thread has resumed, right before its copied stack is walked. */
    void (*before_walk)(void *context);
    void *context;
};

STACKBEAT_API int stackbeat_profiler_create(const struct stackbeat_profiler_options *options,
                                            struct stackbeat_profiler **out);

/* Returns at once. A profiler starts once: -EALREADY. Failure: -ESRCH if its thread has ended. */
STACKBEAT_API int stackbeat_profiler_start(struct stackbeat_profiler *profiler);

/* Returns at once; the samples taken so far are delivered and the profile completes. It does
 * nothing to a profiler that is not running. */
STACKBEAT_API int stackbeat_profiler_stop(struct stackbeat_profiler *profiler);

/* Waits until the profile has completed, and returns the builder's result.
 * Failure: -EINVAL if it never started; -EDEADLK in a callback; -ECHILD in a forked child, where
 * the parent's profiles neither run nor complete. */
STACKBEAT_API int stackbeat_profiler_wait(struct stackbeat_profiler *profiler);

/* Stops, waits and frees. In a callback, where it cannot wait, the profile completes and is freed
 * afterwards. Accepts NULL. */
STACKBEAT_API void stackbeat_profiler_destroy(struct stackbeat_profiler *profiler);

/* For STACKBEAT_ADDED_THREADS, before or during the run. Adding a thread again does nothing. */
STACKBEAT_API int stackbeat_profiler_add_thread(struct stackbeat_profiler *profiler,
                                                int32_t thread);

enum { STACKBEAT_MAX_UNWINDERS = 8 };

/* Takes effect from the next capture. On success the profiler owns the unwinder's context; if the
 * profile is over, it only destroys it. */
STACKBEAT_API int stackbeat_profiler_add_unwinder(struct stackbeat_profiler *profiler,
                                                  const struct stackbeat_unwinder *unwinder);

enum { STACKBEAT_STACK_SIZE_BUCKETS = 16 };

struct stackbeat_statistics {
    size_t size;
    uint64_t samples_taken;     /* delivered with frames */
    uint64_t samples_dropped;   /* failed captures, and those for which there was no room */
    uint64_t samples_truncated; /* among those taken */
    uint64_t items_dropped;     /* live items that did not fit in a sample */
    uint64_t threads_refused;   /* for lack of timers, memory, or room on their stacks */
    uint64_t unsampled_ns;      /* time in the profile that has no stack */
    uint64_t pause_total_ns;    /* spent by running threads in the handler */
    uint64_t pause_max_ns;
    /* Bucket n counts the copied stacks of under 2^n KiB; the last also those above. */
    uint64_t stack_sizes[STACKBEAT_STACK_SIZE_BUCKETS];
};

/* Set `out->size` first. The counts trail the captures until the profile has completed. */
STACKBEAT_API int stackbeat_profiler_statistics(struct stackbeat_profiler *profiler,
                                                struct stackbeat_statistics *out);

/* Has `task(argument)` run soon on some thread, and returns 0; or refuses by returning anything
 * else. It must not run the task itself or call the library. */
typedef int stackbeat_post_function(void *context, void (*task)(void *argument), void *argument);

/* Moves walks and builders, for all profilers, from the sampling thread to your thread pool. Call
 * it once the pool is running, and with NULL before the pool ends; the old `post` is not called
 * after it returns. A task that is refused, or waits too long, is done by the sampling thread. */
STACKBEAT_API void stackbeat_executor_set(stackbeat_post_function *post, void *context);

#ifdef __cplusplus
}
#endif
#endif
