/* Where the kernel may not copy a stack for us, another thread can take a page away between its
 * test and its copy. The handler then holds SIGSEGV and SIGBUS too, and abandons a copy that
 * faults. Everything here is async-signal-safe. */
#ifndef SB_CAPTURE_FAULT_GUARD_H
#define SB_CAPTURE_FAULT_GUARD_H

#include "capture/signal_stack.h"

/* Returns the calling thread's signal stack, or NULL if a fault would not be caught. */
struct sb_signal_stack *sb_fault_guard_prepare(void);

/* Calls `read`, which touches doubtful memory only by sb_cpu_copy(), and no more once `is_copying`
 * has become false. Returns whether that has stayed true. */
bool sb_fault_guard_run(struct sb_signal_stack *stack, void (*read)(void *context), void *context);

/* Returns false if it met memory that cannot be read. */
bool sb_fault_guard_copy(struct sb_signal_stack *stack, void *to, const void *from, size_t bytes);

/* For the handler of the two signals. Returns whether it has ended a copy that faulted, or has put
 * a signal that was sent off until the copy is over. */
bool sb_fault_guard_catch(int number, siginfo_t *info, ucontext_t *context);

#endif
