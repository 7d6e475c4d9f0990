/* Adds the other stack of a thread of Go's runtime, which stands still, to its snapshot. The copy
 * is valid until the next call. */
#ifndef SB_ENGINE_GO_STACKS_H
#define SB_ENGINE_GO_STACKS_H

#include "capture/blocked_memory.h"
#include "capture/go_thread.h"

/* Of one program. Starts zeroed. */
struct sb_go_stacks {
    bool is_inspected, is_go;
    struct sb_go_search search;
    SB_ARRAY(unsigned char) copy;
};

/* What has been learnt of one blocked thread. Starts zeroed. */
struct sb_go_sleeper {
    uint64_t system; /* see struct sb_go_thread */
    uint32_t failed_searches;
};

/* For a thread that ptrace has stopped. */
void sb_go_stacks_add(struct sb_go_stacks *stacks, int pid, uint64_t thread_pointer,
                      struct sb_snapshot *snapshot);

/* For a blocked thread, whose stack `reader` has just copied. */
void sb_go_stacks_add_blocked(struct sb_go_stacks *stacks, struct sb_stack_reader *reader,
                              struct sb_go_sleeper *sleeper, struct sb_snapshot *snapshot);

/* Leaves it zeroed. */
void sb_go_stacks_reset(struct sb_go_stacks *stacks);

#endif
