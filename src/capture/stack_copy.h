/* Finds how much of a running thread's stack can be read, and copies it without ever faulting.
 * Everything here is async-signal-safe and runs on the thread itself. */
#ifndef SB_CAPTURE_STACK_COPY_H
#define SB_CAPTURE_STACK_COPY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SB_STACK_MAX_COPY_BYTES = 8 << 20 };

/* The stack that a thread was started on. */
struct sb_thread_stack {
    uintptr_t top;      /* above every frame */
    uintptr_t readable; /* [readable, top) has been seen to be readable */
    uintptr_t floor;    /* what lies below it has been seen not to belong to this stack */
    uintptr_t limit;    /* nothing below it can */
};

/* An alternate signal stack that a handler of the program runs on. */
struct sb_handler_stack {
    uintptr_t low, high;
    uintptr_t interrupted_sp; /* 0 if unknown */
};

struct sb_stack_span {
    uintptr_t start;
    size_t size_bytes;
    bool by_kernel; /* may be unreadable: the kernel must do the copying */
    bool limited;   /* the stack's end is unknown and may lie beyond the span */
};

/* What may be done about a stack of unknown extent, such as a fiber's. */
struct sb_foreign_stack_rules {
    size_t wanted_bytes;
    bool kernel_copy_tested; /* process_vm_readv() is known to pass the seccomp filters */
};

static inline void sb_thread_stack_init(struct sb_thread_stack *stack, uintptr_t top,
                                        size_t max_bytes)
{
    uintptr_t limit = top > max_bytes ? top - max_bytes : 0;

    *stack = (struct sb_thread_stack){ top, top, limit, limit };
}

/* Whether the eight bytes at `address` can be read now. Costs a system call. */
bool sb_is_readable(uintptr_t address);

/* The used part of the stack that `sp` is on, red zone included. `handler` may be NULL. */
struct sb_stack_span sb_stack_span_find(struct sb_thread_stack *stack,
                                        const struct sb_handler_stack *handler, uintptr_t sp,
                                        const struct sb_foreign_stack_rules *rules);

/* Returns the bytes copied, which for a span copied by the kernel may be fewer than its size. */
size_t sb_stack_span_copy(const struct sb_stack_span *span, void *out);

#endif
