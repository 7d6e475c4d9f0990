/* Continuous profiling at little cost: one profile of start-up, then one at a random place in each
 * period. */
#ifndef STACKBEAT_THREAD_PROFILER_H
#define STACKBEAT_THREAD_PROFILER_H

#include <stackbeat/profiler.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The embedder's policy, which its thread profilers share. Set `receive` or `create_builder`.
 * The functions may be called on any thread, under the rules for builders. */
struct stackbeat_client {
    uint32_t size;
    uint32_t clock;                     /* an enum stackbeat_clock */
    uint64_t interval_ns;               /* default: 100 ms */
    uint64_t duration_ns;               /* of one profile; default: 30 s */
    double duty;                        /* the share of time profiled, up to 1; default: 0.02 */
    const char *process_type;           /* default: the program's name */
    const struct stackbeat_item *items; /* further labels for every profile */
    size_t item_count;
    void *context;

    /* Asked before each profile. NULL enables every type. */
    bool (*is_enabled)(void *context, const char *thread_type);

    /* Gets each finished profile. Its first three items, which are labels too, are "trigger"
     * ("startup" or "periodic"), "process_type" and "thread_type". */
    void (*receive)(void *context, const struct stackbeat_pprof *profile);

    /* Supplies a builder of your own for a profile that those items describe. */
    int (*create_builder)(void *context, const struct stackbeat_item *items, size_t item_count,
                          struct stackbeat_builder *out);

    /* As in struct stackbeat_profiler_options. */
    void (*before_sample)(void *context);
};

struct stackbeat_thread_profiler;

struct stackbeat_thread_profiler_options {
    uint32_t size;
    /* As for a profiler. STACKBEAT_ADDED_THREADS makes a pool, which has no start-up profile. */
    int32_t thread;
    const struct stackbeat_client *client; /* required */
    const char *thread_type;               /* default: "main", "child", "all" or "pool" */
    /* 1: periodic profiles begin only in stackbeat_thread_profiler_poll(), and the library has no
     * thread between them. 0: the sampling thread stays, and begins them. */
    uint64_t polled;
};

/* Starts the start-up profile at once. If `out` is NULL the thread profiler belongs to the calling
 * thread, and ends with it; it cannot be polled or be a pool. */
STACKBEAT_API int
stackbeat_thread_profiler_start(const struct stackbeat_thread_profiler_options *options,
                                struct stackbeat_thread_profiler **out);

/* Cuts running profiles short and waits for their delivery. In a forked child, where the parent's
 * thread profilers do not run, it only frees. Accepts NULL. Not from a callback. */
STACKBEAT_API void stackbeat_thread_profiler_destroy(struct stackbeat_thread_profiler *profiler);

/* For an event loop: begins the profile that is due, if any, and says when to call again. */
STACKBEAT_API int stackbeat_thread_profiler_poll(struct stackbeat_thread_profiler *profiler,
                                                 uint64_t *delay_ns);

/* Fills in a fresh unwinder, whose `size` is set, and returns 0; or declines. */
typedef int stackbeat_unwinder_factory(void *context, struct stackbeat_unwinder *out);

/* Gives one unwinder to each running profile and to each later one. */
STACKBEAT_API int
stackbeat_thread_profiler_set_unwinder_factory(struct stackbeat_thread_profiler *profiler,
                                               stackbeat_unwinder_factory *factory, void *context);

/* For the workers of a pool: says whether the calling thread has work. A profile covers each worker
 * from when it is first active in it. A worker goes idle before it exits. */
STACKBEAT_API int stackbeat_thread_profiler_set_active(struct stackbeat_thread_profiler *profiler,
                                                       bool active);

#ifdef __cplusplus
}
#endif
#endif
