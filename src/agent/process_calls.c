#include "agent/process_calls.h"

#include "agent/agent.h"
#include "capture/handler.h"

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

/* Declared with all its arguments, which on both CPUs travel as a variadic function's do. */
SB_EXPORT int sb_wrap_clone(int (*routine)(void *), void *stack, int flags, void *argument, long a,
                            long b, long c) __asm__("clone");

/* libcs disagree on the type of a resource. */
SB_EXPORT int sb_wrap_setrlimit(int resource, const struct rlimit *limit) __asm__("setrlimit");
SB_EXPORT int sb_wrap_prlimit(int pid, int resource, const struct rlimit *limit,
                              struct rlimit *before) __asm__("prlimit");

struct clone_start {
    int (*routine)(void *);
    void *argument;
};

SB_WRAPS(_exit);
SB_WRAPS(clone);
SB_WRAPS(pthread_cancel);

void sb_agent_prepare_process_calls(void)
{
    (void)SB_NEXT(_exit);
    (void)SB_NEXT(clone);
}

SB_EXPORT void _exit(int status)
{
    /* A tracer that tests the kernel with a child expects that child's calls and no others. */
    if (sb_agent.is_sampling && !sb_host.has_asked_for_tracing) {
        /* Reading our clock may cost the thread its CPU, and a signal would have come too late. */
        sb_signal_mask(SIG_SETMASK, UINT64_MAX);
        sb_agent_settle(false);
    }
    SB_NEXT(_exit)(status);
    __builtin_unreachable();
}

SB_EXPORT void _Exit(int status) __attribute__((alias("_exit"), noreturn, nothrow, leaf));

/* libc installs its own handler for our signal on the first call. We go in front of it again. */
SB_EXPORT int pthread_cancel(pthread_t thread)
{
    static atomic_flag called = ATOMIC_FLAG_INIT;
    bool first = !atomic_flag_test_and_set(&called);
    int error = SB_NEXT(pthread_cancel)(thread);

    /* Elsewhere the library shares the signal, and two handlers must not forward in a circle. */
    if (sb_agent.is_sampling && (first || (int)SB_AGENT_SIGNAL != (int)SB_LIBRARY_SIGNAL))
        sb_handler_install(&sb_agent.capture);
    return error;
}

static bool shares_nothing(long clone_flags)
{
    return !(clone_flags & (CLONE_VM | CLONE_SETTLS));
}

/* Whoever runs beside us in our memory may change it under a handler. */
static void note_clone(long clone_flags)
{
    if ((clone_flags & (CLONE_VM | CLONE_VFORK)) == CLONE_VM)
        sb_host.has_threads = true;
}

static int run_clone(void *context)
{
    const struct clone_start *start = context;

    sb_agent_follow_child();
    return start->routine(start->argument);
}

int sb_wrap_clone(int (*routine)(void *), void *stack, int flags, void *argument, long a, long b,
                  long c)
{
    /* The child reads its own copy of this frame. */
    struct clone_start start = { routine, argument };

    note_clone(flags);
    if (routine && shares_nothing(flags))
        return SB_NEXT(clone)(run_clone, stack, flags, &start, a, b, c);
    return SB_NEXT(clone)(routine, stack, flags, argument, a, b, c);
}

static void check_limit(long pid, long resource, const struct rlimit *limit)
{
    if (resource == RLIMIT_AS && sb_agent.is_sampling && (pid == 0 || pid == sb_host.pid) &&
        sb_host_is_own_process() && sb_is_readable((uintptr_t)limit))
        sb_agent_fit_address_limit(limit->rlim_cur);
}

int sb_wrap_prlimit(int pid, int resource, const struct rlimit *limit, struct rlimit *before)
{
    check_limit(pid, resource, limit);
    return (int)sb_next_syscall(SYS_prlimit64, pid, resource, (long)limit, (long)before, 0, 0);
}

int sb_wrap_setrlimit(int resource, const struct rlimit *limit)
{
    return sb_wrap_prlimit(0, resource, limit, NULL);
}

SB_EXPORT __typeof__(sb_wrap_setrlimit) sb_wrap_setrlimit64 __asm__("setrlimit64")
    __attribute__((alias("setrlimit")));
SB_EXPORT __typeof__(sb_wrap_prlimit) sb_wrap_prlimit64 __asm__("prlimit64")
    __attribute__((alias("prlimit")));

static bool is_plain_fork(long number, long flags, long stack)
{
#ifdef SYS_fork
    if (number == SYS_fork)
        return true;
#endif
    return number == SYS_clone && shares_nothing(flags) && stack == 0;
}

bool sb_agent_system_call(long number, const long arguments[5], long *out)
{
    const long a = arguments[0], b = arguments[1], c = arguments[2];

    if (is_plain_fork(number, a, b)) {
        *out = sb_next_syscall(number, a, b, c, arguments[3], arguments[4], 0);
        if (*out == 0)
            sb_agent_follow_child();
        return true;
    }
    if (number == SYS_setuid || number == SYS_setreuid || number == SYS_setresuid) {
        *out = sb_agent_set_user(number, a, b, c);
        return true;
    }
    if (number == SYS_execve && sb_is_readable((uintptr_t)a) &&
        (!c || sb_is_readable((uintptr_t)c))) {
        *out = execve((const char *)a, (char *const *)b, (char *const *)c);
        return true;
    }
    /* A tracer has its program before that is exec'd, and the agent in it then takes care. */
    if (number == SYS_ptrace && sb_agent.preload.ring_entry)
        sb_agent_settings()->has_tracers = true;
    else if (number == SYS_clone)
        note_clone(a);
    else if (number == SYS_setrlimit)
        check_limit(0, a, (const void *)b);
    else if (number == SYS_prlimit64)
        check_limit(a, b, (const void *)c);
    return false;
}
