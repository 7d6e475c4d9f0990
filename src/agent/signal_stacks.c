/* Each thread gets an alternate stack, so that a sample needs no room on the thread's own. The
 * program does not see it, and its own alternate stack is used whenever it has one. */
#include "agent/agent.h"
#include "base/array.h"
#include "capture/cpu.h"

#include <errno.h>
#include <setjmp.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum {
    /* A sample touches a few KiB. The rest is for SA_ONSTACK handlers of the program, which come
     * here on a thread where it has set no stack. */
    STACK_BYTES = 128 << 10,
    GUARD_BYTES = 64 << 10, /* the largest page */
    HANDLER_BYTES = 2 << 10,
    SIGNAL_FRAME_BYTES = 5 << 10, /* if the kernel does not say */
    AUX_SIGNAL_FRAME_BYTES = 51,
};

static void *_Atomic spare_stacks[64];

void __longjmp_chk(jmp_buf place, int value) __attribute__((noreturn));

SB_WRAPS(sigaltstack);
SB_WRAPS(longjmp);
SB_WRAPS(siglongjmp);
SB_WRAPS(_longjmp);
SB_WRAPS(__longjmp_chk);

void *sb_signal_stack_take(void)
{
    for (size_t i = 0; i < SB_COUNT_OF(spare_stacks); i++) {
        void *spare = spare_stacks[i] ? atomic_exchange(&spare_stacks[i], NULL) : NULL;

        if (spare)
            return spare;
    }
    long guard = SB_SYSCALL(SYS_mmap, NULL, GUARD_BYTES + STACK_BYTES, PROT_NONE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (guard < 0)
        return NULL;
    if (SB_SYSCALL(SYS_mprotect, guard + GUARD_BYTES, STACK_BYTES, PROT_READ | PROT_WRITE) == 0)
        return (void *)(guard + GUARD_BYTES);
    SB_SYSCALL(SYS_munmap, guard, GUARD_BYTES + STACK_BYTES);
    return NULL;
}

void sb_signal_stack_give_back(void *memory)
{
    for (size_t i = 0; i < SB_COUNT_OF(spare_stacks); i++) {
        void *empty = NULL;

        if (atomic_compare_exchange_strong(&spare_stacks[i], &empty, memory))
            return;
    }
    SB_SYSCALL(SYS_munmap, (char *)memory - GUARD_BYTES, GUARD_BYTES + STACK_BYTES);
}

/* Whether the kernel could deliver a sample on this stack. */
static bool is_roomy(const stack_t *stack)
{
    int saved_errno = errno;
    size_t frame_bytes = getauxval(AUX_SIGNAL_FRAME_BYTES);

    errno = saved_errno;
    return stack->ss_size >= (frame_bytes ? frame_bytes : SIGNAL_FRAME_BYTES) + HANDLER_BYTES;
}

void sb_signal_stack_install(void *memory)
{
    stack_t *program = &sb_thread.program_signal_stack;

    sb_thread.our_signal_stack = (stack_t){ .ss_sp = memory, .ss_size = STACK_BYTES };
    SB_SYSCALL(SYS_sigaltstack, &sb_thread.our_signal_stack, program);
    if (program->ss_size > 0 && is_roomy(program))
        SB_SYSCALL(SYS_sigaltstack, program, NULL);
}

void sb_signal_stack_remove(void)
{
    const stack_t none = { .ss_flags = SS_DISABLE };
    void *memory = sb_thread.our_signal_stack.ss_sp;

    sb_thread.our_signal_stack = none;
    if (memory && SB_SYSCALL(SYS_sigaltstack, &none, NULL) == 0)
        sb_signal_stack_give_back(memory);
}

static int change_stack(const stack_t *wanted, uintptr_t sp)
{
    const stack_t *ours = &sb_thread.our_signal_stack;
    /* The kernel would refuse, but only because a handler of the program runs on our stack. */
    bool on_ours = sb_stack_holds(ours, sp);
    uint64_t mask = sb_signal_mask(SIG_SETMASK, UINT64_MAX);
    int result = on_ours ? 0 : SB_NEXT(sigaltstack)(wanted, NULL);

    if (result == 0) {
        sb_thread.program_signal_stack =
            wanted->ss_flags & SS_DISABLE ? (stack_t){ .ss_flags = SS_DISABLE } : *wanted;
        sb_thread.target.handler_stack = (struct sb_handler_stack){ 0 };
        if (!is_roomy(&sb_thread.program_signal_stack))
            SB_SYSCALL(SYS_sigaltstack, ours, NULL);
    }
    sb_signal_mask(SIG_SETMASK, mask);
    return result;
}

SB_EXPORT int sigaltstack(const stack_t *wanted, stack_t *before)
{
    const stack_t *ours = &sb_thread.our_signal_stack;
    uintptr_t sp = (uintptr_t)__builtin_frame_address(0);
    stack_t seen;

    if (!ours->ss_sp || sb_agent.retired)
        return SB_NEXT(sigaltstack)(wanted, before);
    SB_SYSCALL(SYS_sigaltstack, NULL, &seen);
    if (seen.ss_sp == ours->ss_sp) {
        seen = sb_thread.program_signal_stack;
        if (seen.ss_size > 0 && (sb_stack_holds(&seen, sp) || sb_stack_holds(ours, sp)))
            seen.ss_flags |= SS_ONSTACK;
    }
    if (wanted && (seen.ss_flags & SS_ONSTACK)) {
        errno = EPERM;
        return -1;
    }
    if (wanted && change_stack(wanted, sp) != 0)
        return -1;
    if (before)
        *before = seen;
    return 0;
}

/* A handler that jumps out instead of returning must also leave the program's stack in place. */
static void restore_program_stack(void)
{
    const stack_t *program = &sb_thread.program_signal_stack;

    if (sb_stack_holds(program, (uintptr_t)__builtin_frame_address(0)) && !sb_agent.retired)
        SB_SYSCALL(SYS_sigaltstack, program, NULL);
}

#define WRAP_JUMP(function)                           \
    SB_EXPORT void function(jmp_buf place, int value) \
    {                                                 \
        restore_program_stack();                      \
        SB_NEXT(function)(place, value);              \
        __builtin_unreachable();                      \
    }

WRAP_JUMP(longjmp)
WRAP_JUMP(siglongjmp)
WRAP_JUMP(_longjmp)
WRAP_JUMP(__longjmp_chk)

void sb_agent_prepare_signal_stacks(void)
{
    (void)SB_NEXT(sigaltstack);
    (void)SB_NEXT(longjmp);
    (void)SB_NEXT(siglongjmp);
    (void)SB_NEXT(_longjmp);
#ifdef __GLIBC__
    (void)SB_NEXT(__longjmp_chk);
#endif
}
