/* Finds the used part of a running thread's stack, and copies it without faulting.
 * Everything here is async-signal-safe and runs on the thread itself. */
#ifndef SB_CAPTURE_STACK_COPY_H
#define SB_CAPTURE_STACK_COPY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SB_STACK_MAX_COPY_BYTES = 8 << 20 };

struct sb_stack_bounds {
    uintptr_t low, high;
};

struct sb_stack_span {
    uintptr_t start;
    size_t size_bytes;
    bool is_foreign; /* its end is unknown, as a fiber's is, and may lie within or beyond it */
};

static inline bool sb_stack_bounds_hold(struct sb_stack_bounds bounds, uintptr_t address)
{
    return address >= bounds.low && address < bounds.high;
}

/* Whether the eight bytes at `address` can be read now. Costs a system call. */
bool sb_is_readable(uintptr_t address);

/* Whether no other thread can take a page away between its test and a read. */
bool sb_is_alone(void);

/* Whether process_vm_readv() and process_vm_writev() are known to be harmless. */
bool sb_may_copy_by_kernel(void);

/* The end of the readable memory that starts at `start`, or `end` if that comes first. */
uintptr_t sb_readable_end(uintptr_t start, uintptr_t end);

/* What to copy of the stack that `sp` is on, red zone included. Reads no memory. */
struct sb_stack_span sb_stack_span_find(struct sb_stack_bounds bounds, uintptr_t sp,
                                        size_t foreign_bytes);

/* Returns the bytes copied. A foreign span ends where memory does; in another, what cannot be read
 * becomes zeros, so that a walk can pass a guard page. */
size_t sb_stack_span_copy(const struct sb_stack_span *span, uint32_t tid, void *out);

#endif
