/* Adds the other stack of a stopped thread of Go's runtime to its snapshot. */
#ifndef SB_RECORD_PTRACE_GO_STACKS_H
#define SB_RECORD_PTRACE_GO_STACKS_H

#include "base/array.h"
#include "capture/go_thread.h"

/* Of one program. Starts zeroed. */
struct sb_go_stacks {
    bool is_inspected, is_go;
    struct sb_go_search search;
    SB_ARRAY(unsigned char) copy;
};

/* The copy is valid until the next call. */
void sb_go_stacks_add(struct sb_go_stacks *stacks, int pid, uint64_t thread_pointer,
                      struct sb_snapshot *snapshot);

/* Leaves it zeroed. */
void sb_go_stacks_reset(struct sb_go_stacks *stacks);

#endif
