/* Metadata: what the program was doing when a sample was taken.
 *
 * An item is a name, an optional key, and a number or a text. In pprof it is a label called `name`
 * or `name[key]`. Items can be set whether or not a profiler is running. */
#ifndef STACKBEAT_METADATA_H
#define STACKBEAT_METADATA_H

#include <stackbeat/stackbeat.h>

#ifdef __cplusplus
extern "C" {
#endif

#define STACKBEAT_NO_KEY INT64_MIN

enum {
    STACKBEAT_MAX_NAME_BYTES = 63,  /* beyond it, -ENAMETOOLONG */
    STACKBEAT_MAX_TEXT_BYTES = 255, /* beyond it, -E2BIG */
    STACKBEAT_MAX_LIVE_ITEMS = 64,  /* for each thread, and for the process; beyond it, -ENOSPC */
    STACKBEAT_MAX_NAMES = 1024      /* in the life of a process; beyond it, -ENOSPC */
};

enum stackbeat_scope {
    STACKBEAT_SCOPE_THREAD, /* the calling thread's samples; hides the process's item of that name
                             */
    STACKBEAT_SCOPE_PROCESS /* every thread's samples */
};

/* ---- Live items: carried by every sample until they are changed or removed ---- */

/* A registered name and scope. It lasts as long as the process, and all threads can share it. */
struct stackbeat_metadata;

/* The same name and scope always give the same handle. */
STACKBEAT_API int stackbeat_metadata_register(const char *name, enum stackbeat_scope scope,
                                              const struct stackbeat_metadata **out);

/* In thread scope these take no lock and make no system call, after the thread's first. In process
 * scope writers take turns, but never wait for a sample. Removing an absent item succeeds. */
STACKBEAT_API int stackbeat_metadata_set_number(const struct stackbeat_metadata *metadata,
                                                int64_t key, int64_t number);
STACKBEAT_API int stackbeat_metadata_set_text(const struct stackbeat_metadata *metadata,
                                              int64_t key, const char *text);
STACKBEAT_API int stackbeat_metadata_remove(const struct stackbeat_metadata *metadata, int64_t key);

/* Says that this thread begins a new task. Of the samples in one task, all but the first are
 * marked as continued work, which tells one long task from many short ones. */
STACKBEAT_API int stackbeat_work_begin(void);

/* ---- Items for profiles that are running. The scope chooses the profiles and the samples ---- */

struct stackbeat_item {
    const char *name;
    const char *text; /* NULL if the value is `number` */
    int64_t number;
    int64_t key; /* counts only if `has_key` */
    bool has_key;
};

/* Gives the item to the samples already taken in [start_ns, end_ns), in each running profile that
 * covers all of that period. A profile that saw only a part ignores it, as the part would mislead.
 * Failure: -EINVAL if the period is reversed or ends in the future; -ENOBUFS if calls come faster
 * than the profiles take them in. */
STACKBEAT_API int stackbeat_item_apply_to_period(const struct stackbeat_item *item,
                                                 enum stackbeat_scope scope, uint64_t start_ns,
                                                 uint64_t end_ns);

/* Gives the item to each running profile as a whole: to its past and future samples. */
STACKBEAT_API int stackbeat_item_apply_to_profiles(const struct stackbeat_item *item,
                                                   enum stackbeat_scope scope);

#ifdef __cplusplus
}
#endif
#endif
