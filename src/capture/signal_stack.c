#include "capture/signal_stack.h"

#include "base/array.h"
#include "capture/cpu.h"

#include <stdatomic.h>
#include <sys/mman.h>

enum {
    GUARD_BYTES = SB_SIGNAL_STACK_UNIT_BYTES,
    /* Each takes two of the 65,530 mappings that a process usually may have. */
    MAX_STACKS = 8192,
};

static struct sb_signal_stack *_Atomic spares[32];
static _Atomic uint32_t stack_count;

static struct sb_signal_stack *map_stack(size_t size_bytes)
{
    long guard = SB_SYSCALL(SYS_mmap, NULL, GUARD_BYTES + size_bytes, PROT_NONE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);

    if (guard < 0)
        return NULL;
    if (SB_SYSCALL(SYS_mprotect, guard + GUARD_BYTES, size_bytes, PROT_READ | PROT_WRITE) != 0) {
        SB_SYSCALL(SYS_munmap, guard, GUARD_BYTES + size_bytes);
        return NULL;
    }
    if (size_bytes > SB_SIGNAL_STACK_BYTES)
        SB_SYSCALL(SYS_madvise, guard + GUARD_BYTES, size_bytes, MADV_NOHUGEPAGE);
    stack_count++;
    return (void *)((size_t)guard + GUARD_BYTES + size_bytes - SB_SIGNAL_STACK_NOTE_BYTES);
}

struct sb_signal_stack *sb_signal_stack_take(size_t size_bytes)
{
    struct sb_signal_stack *stack = NULL;

    for (size_t i = 0; !stack && size_bytes == SB_SIGNAL_STACK_BYTES && i < SB_COUNT_OF(spares);
         i++)
        stack = spares[i] ? atomic_exchange(&spares[i], NULL) : NULL;
    if (!stack && stack_count < MAX_STACKS)
        stack = map_stack(size_bytes);
    if (stack)
        *stack = (struct sb_signal_stack){ .size_bytes = size_bytes, .address = (uintptr_t)stack };
    return stack;
}

void sb_signal_stack_give_back(struct sb_signal_stack *stack)
{
    for (size_t i = 0; stack->size_bytes == SB_SIGNAL_STACK_BYTES && i < SB_COUNT_OF(spares); i++) {
        struct sb_signal_stack *empty = NULL;

        if (atomic_compare_exchange_strong(&spares[i], &empty, stack))
            return;
    }
    stack_count--;
    SB_SYSCALL(SYS_munmap, (char *)sb_signal_stack_memory(stack).ss_sp - GUARD_BYTES,
               GUARD_BYTES + stack->size_bytes);
}

size_t sb_signal_stacks_next_total_bytes(void)
{
    for (size_t i = 0; i < SB_COUNT_OF(spares); i++)
        if (spares[i])
            return 0;
    return (stack_count + 1) * (size_t)(GUARD_BYTES + SB_SIGNAL_STACK_BYTES);
}

struct sb_signal_stack *sb_signal_stack_current(void)
{
    stack_t current = { 0 };

    SB_SYSCALL(SYS_sigaltstack, NULL, &current);
    return sb_signal_stack_of(&current);
}

void sb_signal_stack_install(struct sb_signal_stack *stack, uint32_t tid)
{
    const stack_t memory = sb_signal_stack_memory(stack);

    stack->tid = tid;
    SB_SYSCALL(SYS_sigaltstack, &memory, &stack->program);
}

bool sb_signal_stack_remove(struct sb_signal_stack *stack)
{
    const stack_t none = { .ss_flags = SS_DISABLE };

    return sb_signal_stack_current() != stack ||
           SB_SYSCALL(SYS_sigaltstack, stack->program.ss_size ? &stack->program : &none, NULL) == 0;
}
