/* A profiler. Its owner, the sampling thread and delivery each have a part of it. */
#ifndef SB_LIBRARY_PROFILER_H
#define SB_LIBRARY_PROFILER_H

#include "library/collection.h"
#include "library/delivery.h"
#include "library/families.h"
#include "library/lock.h"
#include "library/options.h"

enum sb_profiler_state {
    SB_PROFILER_CREATED,
    SB_PROFILER_RUNNING, /* on the sampling thread's list */
    SB_PROFILER_ENDING,  /* its last jobs are on their way */
    SB_PROFILER_COMPLETED,
};

struct stackbeat_profiler {
    struct stackbeat_profiler_options options; /* `thread` is never STACKBEAT_THIS_THREAD */
    struct stackbeat_builder builder;
    struct sb_unwinders unwinders;
    const struct sb_family_hooks *family; /* NULL unless it samples one */

    /* Under sb_lock(). */
    struct stackbeat_profiler *next;
    enum sb_profiler_state state;
    atomic_bool stop_requested;
    bool abandoned; /* to be freed on completion */
    uint64_t start_ns;
    struct sb_process_mark started_in;
    uint32_t starter_tid;
    sb_id_list added;
    sb_item_requests item_requests;
    struct stackbeat_statistics statistics;

    /* Set before it completes. */
    int result;
    char error[512];

    struct sb_collection collection;
    struct sb_profiler_delivery delivery;
};

/* stackbeat_profiler_start() for a profile that counts from `start_ns`, which may be just past. */
int sb_profiler_start_at(struct stackbeat_profiler *profiler, uint64_t start_ns);

/* stackbeat_profiler_wait() with a deadline. Failure: also -ETIMEDOUT. */
int sb_profiler_wait_until(struct stackbeat_profiler *profiler, uint64_t deadline_ns);

/* Turns the result of sending something to the agent, if there is one, into that of a call. */
int sb_check_reach(int result, bool has_profilers);

/* Checks what does not depend on the builder, and names the thread by its id. */
int sb_profiler_check_options(struct stackbeat_profiler_options *options);

#endif
