/* Each thread gets an alternate signal stack of ours, so that a sample needs no room on a stack of
 * the program's. The kernel then knows no other: the program's own alternate stack is only noted
 * here, and program_signals.h moves its handlers to where they would have run.
 *
 * The note lies above the stack, so that a handler finds it from its context alone, whatever the
 * thread pointer is. Everything here is async-signal-safe. */
#ifndef SB_CAPTURE_SIGNAL_STACK_H
#define SB_CAPTURE_SIGNAL_STACK_H

#include "capture/stack_copy.h"

#include <signal.h>

enum {
    SB_SIGNAL_STACK_NOTE_BYTES = 320,
    SB_SIGNAL_STACK_UNIT_BYTES = 64 << 10, /* the largest page */
    /* A sample touches a few KiB. The rest is for handlers that were set past the wrappers. */
    SB_SIGNAL_STACK_BYTES = 128 << 10,
};

/* SS_AUTODISARM, which libcs do not name. */
#define SB_STACK_DISARMS_ITSELF ((int)(1U << 31))

struct sb_signal_stack {
    _Alignas(64) uint32_t tid;
    struct sb_stack_bounds thread; /* the stack that it was started on, if that is known */
    stack_t program;               /* what the program has set; its size is 0 for none */
    size_t size_bytes;             /* with this note */
    uintptr_t address;             /* its own, by which it is known in a copy */
    volatile bool is_copying;      /* and has not faulted yet; see fault_guard.h */

    /* On their way to a new thread, as malloc() would give it an arena. */
    void *(*routine)(void *);
    void *argument;
    size_t thread_stack_bytes;
};

_Static_assert(sizeof(struct sb_signal_stack) <= SB_SIGNAL_STACK_NOTE_BYTES, "the note fits");

/* The note of a stack that the kernel reports, or NULL if it is none of ours. */
static inline struct sb_signal_stack *sb_signal_stack_of(const stack_t *stack)
{
    uintptr_t end = (uintptr_t)stack->ss_sp + stack->ss_size;

    return (stack->ss_size + SB_SIGNAL_STACK_NOTE_BYTES) % SB_SIGNAL_STACK_UNIT_BYTES == 0 &&
                   (uintptr_t)stack->ss_sp % 4096 == 0
               ? (struct sb_signal_stack *)end
               : NULL;
}

static inline stack_t sb_signal_stack_memory(const struct sb_signal_stack *stack)
{
    size_t size_bytes = stack->size_bytes - SB_SIGNAL_STACK_NOTE_BYTES;

    return (stack_t){ .ss_sp = (char *)stack - size_bytes, .ss_size = size_bytes };
}

static inline struct sb_stack_bounds sb_bounds_of(const stack_t *stack)
{
    uintptr_t low = stack->ss_size ? (uintptr_t)stack->ss_sp : 0;

    return (struct sb_stack_bounds){ low, low + stack->ss_size };
}

/* Returns a stack with a guard below it, or NULL. The size is a whole number of units. */
struct sb_signal_stack *sb_signal_stack_take(size_t size_bytes);
void sb_signal_stack_give_back(struct sb_signal_stack *stack);

/* The address space that one more would bring all of them to, if they are of the usual size; 0 if
 * one is to spare. */
size_t sb_signal_stacks_next_total_bytes(void);

/* The calling thread's, or NULL. */
struct sb_signal_stack *sb_signal_stack_current(void);

/* Puts the stack in place of any that the calling thread has. */
void sb_signal_stack_install(struct sb_signal_stack *stack, uint32_t tid);

/* Gives the kernel the program's own stack again. Returns false if ours is in use, and stays. */
bool sb_signal_stack_remove(struct sb_signal_stack *stack);

#endif
