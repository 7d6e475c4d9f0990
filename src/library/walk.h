/* Walks one profiler's snapshots into public frames, through its auxiliary unwinders.
 * Context: the delivery of events, which is serial across all profilers. */
#ifndef SB_LIBRARY_WALK_H
#define SB_LIBRARY_WALK_H

#include "library/capture_hooks.h"
#include "library/module_cache.h"
#include "unwind/unwinder.h"

/* A walked stack, which owns the names in its frames. A zeroed one is empty. */
struct sb_walked_stack {
    SB_ARRAY(struct stackbeat_frame) frames;
    SB_ARRAY(char *) names;
    enum sb_walk_end end;
};

void sb_walked_stack_deinit(struct sb_walked_stack *stack);

/* What one auxiliary unwinder sees of a walk. */
struct stackbeat_walk {
    struct sb_walks *walks;
    size_t unwinder; /* its index */
    struct sb_cursor *cursor;
};

/* Starts zeroed. All profilers that run at one time share their files and unwind rules. */
struct sb_walks {
    const struct sb_capture_hooks *hooks;
    struct stackbeat_module_cache modules;
    struct sb_jit *jit;
    struct sb_unwinder_chain chain;
    size_t chained_count;
    struct stackbeat_walk views[STACKBEAT_MAX_UNWINDERS];
    struct sb_walked_stack *stack; /* being filled */
};

/* Call sb_walks_deinit() even if this fails. */
int sb_walks_init(struct sb_walks *walks, const struct sb_capture_hooks *hooks);
void sb_walks_deinit(struct sb_walks *walks);

/* Replaces the contents of `out`. Failure: -ENOMEM, leaving it without frames. */
int sb_walks_run(struct sb_walks *walks, const struct sb_snapshot *snapshot,
                 struct sb_walked_stack *out);

/* The public form of a frame of the walk in progress. */
struct stackbeat_frame sb_public_frame(struct sb_cursor *cursor, size_t index);

/* In a forked child: abandons what profilers shared, which may be half changed. */
void sb_walks_after_fork(void);

#endif
