/* Programs also reach the kernel through syscall(), prctl() and ptrace(), past the other wrappers.
 */
#include "capture/program_signals.h"
#include "capture/vdso_clock.h"
#include "wrappers/wrappers.h"

#include <sys/prctl.h>

enum {
    SECCOMP_STRICT = 0,
    SECCOMP_FILTER = 1,
    PRCTL_STRICT = 1,
    PRCTL_FILTER = 2,
    SET_USER_DISPATCH = 59,
    TRACE_ME = 0,
};

/* Declared with all their arguments, which on both CPUs travel as a variadic function's do. */
SB_EXPORT long sb_wrap_syscall(long number, long a, long b, long c, long d, long e,
                               long f) __asm__("syscall");
SB_EXPORT int sb_wrap_prctl(int option, long a, long b, long c, long d) __asm__("prctl");
SB_EXPORT long sb_wrap_ptrace(int request, long a, long b, long c) __asm__("ptrace");

static int (*_Atomic next_prctl)(int, long, long, long, long);
static long (*_Atomic next_ptrace)(int, long, long, long);

void sb_prepare_system_calls(void)
{
    sb_prepare_next_syscall();
    next_prctl = dlsym(RTLD_NEXT, "prctl");
    next_ptrace = dlsym(RTLD_NEXT, "ptrace");
}

/* Some callers pass a bad address on purpose, to probe memory or the kernel's features. */
static bool is_valid(long address, size_t size_bytes)
{
    return address == 0 || (sb_is_readable((uintptr_t)address) &&
                            sb_is_readable((uintptr_t)address + size_bytes - 8));
}

static void check_prctl(long option, long a, long b)
{
    if (!sb_host.pid || sb_host.is_retired)
        return;
    if ((option == PR_SET_SECCOMP && a == PRCTL_STRICT) || (option == SET_USER_DISPATCH && a != 0))
        sb_check_sandbox(NULL);
    else if (option == PR_SET_SECCOMP && a == PRCTL_FILTER && sb_is_readable((uintptr_t)b))
        sb_check_sandbox((const void *)b);
    else if (option == PR_SET_TSC && a != PR_TSC_ENABLE)
        sb_vdso_clock_avoid();
}

/* Returns whether it has made the call. */
__attribute__((noinline)) static bool intercept(long number, long a, long b, long c, long d, long e,
                                                long *out)
{
    bool whole_set = d == sizeof(uint64_t);
    size_t action_bytes = sizeof(struct sb_signal_action);

    if (number == SYS_seccomp && (a == SECCOMP_FILTER || (a == SECCOMP_STRICT && !b && !c))) {
        check_prctl(PR_SET_SECCOMP, a == SECCOMP_FILTER ? PRCTL_FILTER : PRCTL_STRICT, c);
    } else if (number == SYS_prctl) {
        check_prctl(a, b, c);
    } else if (number == SYS_ptrace) {
        /* Any signal now stops the thread, and its parent may not mean to be its debugger. */
        if (a == TRACE_ME && sb_host_is_own_process()) {
            sb_host.has_asked_for_tracing = true;
            sb_captures_silence_thread((uint32_t)SB_SYSCALL(SYS_gettid));
        }
    } else if (number == SYS_io_uring_enter) {
        /* Its third argument is the number of completions to wait for. */
        if ((uint32_t)c > 0)
            sb_captures_time_user_only();
    } else if (number == SYS_rt_sigprocmask) {
        if (sb_program_signal_is_held(SIGTRAP) && whole_set && a != SIG_UNBLOCK &&
            sb_is_readable((uintptr_t)b))
            sb_check_blocked(*(const uint64_t *)b);
    } else if (number == SYS_rt_sigaction) {
        if (!whole_set || a < 1 || a >= _NSIG || !is_valid(b, action_bytes))
            return false;
        *out = sb_change_action((int)a, (const void *)b, (void *)c);
        return true;
    } else if (number == SYS_sigaltstack) {
        *out = sigaltstack((const stack_t *)a, (stack_t *)b);
        return true;
    }
    return sb_embedder.system_call &&
           sb_embedder.system_call(number, (const long[]){ a, b, c, d, e }, out);
}

long sb_wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (number != SYS_futex && sb_host.pid && !sb_host.is_retired) {
        long result;

        if (intercept(number, a, b, c, d, e, &result))
            return result;
    }
    /* It must be a tail call: after clone() or vfork(), this frame may be gone. */
    return sb_next_syscall(number, a, b, c, d, e, f);
}

int sb_wrap_prctl(int option, long a, long b, long c, long d)
{
    check_prctl(option, a, b);
    if (!next_prctl)
        sb_prepare_system_calls();
    return next_prctl(option, a, b, c, d);
}

long sb_wrap_ptrace(int request, long a, long b, long c)
{
    long unused;

    if (sb_host.pid && !sb_host.is_retired)
        intercept(SYS_ptrace, request, a, b, c, 0, &unused);
    if (!next_ptrace)
        sb_prepare_system_calls();
    return next_ptrace(request, a, b, c);
}
