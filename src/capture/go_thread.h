/* Finds the two stacks of a thread of Go's runtime: its goroutine's, and the system stack on which
 * it runs the collector, the scheduler and C. Async-signal-safe if the reader is. */
#ifndef SB_CAPTURE_GO_THREAD_H
#define SB_CAPTURE_GO_THREAD_H

#include "capture/snapshot.h"
#include "capture/stack_copy.h"

/* What cannot be read becomes zeros. */
typedef void sb_go_reader(void *context, uint64_t address, size_t size_bytes, void *out);

/* What has been learnt of one program. Starts zeroed. */
struct sb_go_search {
    _Atomic int offset; /* from the thread pointer to the running goroutine's address; 0: unknown */
    _Atomic int failures;
};

struct sb_go_query {
    struct sb_go_search *search;
    const uint64_t *registers;
    uint64_t sp, thread_pointer; /* the latter may be 0 */
    sb_go_reader *read;
    void *context;
};

struct sb_go_thread {
    uint64_t system; /* the address of the goroutine that stands for its system stack */
    struct sb_stack_bounds system_stack;
    struct sb_go_switch state;
    struct sb_stack_bounds goroutine; /* empty if it has none */
    struct sb_stack_bounds other;     /* the used part of the stack that SP is not on */
};

static inline bool sb_go_is_address(uint64_t word)
{
    return word >= 1 << 16 && word % sizeof word == 0 && word >> 48 == 0;
}

/* Returns false unless the thread is Go's. */
bool sb_go_thread_find(const struct sb_go_query *query, struct sb_go_thread *out);

/* The same from the query's SP alone, if `address` is that of either goroutine of the thread. */
bool sb_go_thread_guess(const struct sb_go_query *query, uint64_t address,
                        struct sb_go_thread *out);

#endif
