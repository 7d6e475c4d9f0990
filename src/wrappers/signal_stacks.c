/* The program's alternate stack is only noted, as capture/signal_stack.h explains. */
#include "wrappers/wrappers.h"

#include <errno.h>
#include <setjmp.h>

SB_WRAPS(sigaltstack);

static atomic_bool was_called;

static struct sb_signal_stack *find_ours(void)
{
    return sb_host.is_wrapped ? sb_signal_stack_current() : NULL;
}

static bool is_running_on(const stack_t *stack)
{
    return !(stack->ss_flags & SB_STACK_DISARMS_ITSELF) &&
           sb_stack_bounds_hold(sb_bounds_of(stack), (uintptr_t)__builtin_frame_address(0));
}

/* The kernel judges the new stack, and has it for that moment only. */
static int note_stack(struct sb_signal_stack *ours, const stack_t *wanted, stack_t *before)
{
    uint64_t mask = sb_signal_mask(SIG_SETMASK, UINT64_MAX);
    int result = SB_NEXT(sigaltstack)(wanted, before);
    stack_t set = { 0 };

    SB_SYSCALL(SYS_sigaltstack, NULL, &set);
    if (!sb_signal_stack_of(&set))
        sb_signal_stack_install(ours, ours->tid);
    sb_signal_mask(SIG_SETMASK, mask);
    return result;
}

SB_EXPORT int sigaltstack(const stack_t *wanted, stack_t *before)
{
    struct sb_signal_stack *ours = find_ours();

    if (!was_called)
        was_called = true;
    if (!ours)
        return SB_NEXT(sigaltstack)(wanted, before);
    stack_t seen = ours->program;
    int state = is_running_on(&seen) ? SS_ONSTACK : seen.ss_size ? 0 : SS_DISABLE;
    seen.ss_flags = (seen.ss_flags & SB_STACK_DISARMS_ITSELF) | state;
    if (wanted && state == SS_ONSTACK) {
        errno = EPERM;
        return -1;
    }
    /* A child of vfork() shares the note with its parent, but not the kernel's stack. */
    bool is_noted = wanted && !sb_host.is_retired && ours->tid == SB_SYSCALL(SYS_gettid);
    int result = is_noted ? note_stack(ours, wanted, before) : SB_NEXT(sigaltstack)(wanted, before);

    if (result == 0 && before)
        *before = seen;
    return result;
}

bool sb_wrappers_are_reached(void)
{
    __typeof__(sigaltstack) *first = (__typeof__(sigaltstack) *)dlsym(RTLD_DEFAULT, "sigaltstack");
    stack_t unused;

    /* A sanitizer's wrapper may come before ours. */
    return first && first(NULL, &unused) == 0 && was_called;
}

#ifdef __GLIBC__
/* The fortified jump aborts if it leads down the address space, unless the kernel says that it
 * leaves an alternate stack. */
void __longjmp_chk(jmp_buf place, int value) __attribute__((noreturn));

SB_WRAPS(__longjmp_chk);
SB_WRAPS(siglongjmp);
SB_EXPORT void __longjmp_chk(jmp_buf place, int value)
{
    const struct sb_signal_stack *ours = was_called && !sb_host.is_retired ? find_ours() : NULL;

    (ours && is_running_on(&ours->program) ? SB_NEXT(siglongjmp) : SB_NEXT(__longjmp_chk))(place,
                                                                                           value);
    __builtin_unreachable();
}
#endif

void sb_prepare_signal_stacks(void)
{
    (void)SB_NEXT(sigaltstack);
#ifdef __GLIBC__
    (void)SB_NEXT(siglongjmp);
    (void)SB_NEXT(__longjmp_chk);
#endif
}
