/* Forbids itself system calls or instructions that a profiler's handler might use. */
#include "scenario.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>

enum { USER_DISPATCH = 59, DISPATCH_ALLOW = 0, DISPATCH_BLOCK = 1, ALIGNMENT_CHECK = 1 << 18 };

static volatile char selector;
static volatile sig_atomic_t trapped;

static void on_forbidden_call(int number, siginfo_t *info, void *context)
{
    selector = DISPATCH_ALLOW;
    trapped++;
}

static void install(struct sock_filter *steps, unsigned short count, unsigned flags)
{
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
#ifdef WITHOUT_LIBC
    CHECK(bare_syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags,
                       (long)&(struct sock_fprog){ count, steps }, 0) == 0);
#else
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags,
                  &(struct sock_fprog){ count, steps }) == 0);
#endif
}

#define LOAD_NUMBER BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))
#define ANSWER(number, verdict) \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1), BPF_STMT(BPF_RET | BPF_K, verdict)

/* Not even the return from a signal handler is left. */
static void allow_only_exit(unsigned flags)
{
    struct sock_filter steps[] = { LOAD_NUMBER, ANSWER(SYS_exit, SECCOMP_RET_ALLOW),
                                   ANSWER(SYS_exit_group, SECCOMP_RET_ALLOW),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS) };

    install(steps, COUNT_OF(steps), flags);
}

static void work_under_filter(void)
{
    warm_up();
    allow_only_exit(0);
    confined();
    syscall(SYS_exit, 0);
}

static void filter_in_thread(void)
{
    hot(WORK_MS);
    in_thread(work_under_filter);
}

static void filter_without_libc(void)
{
    filter_in_thread();
}

static atomic_int stage;

static void *work_when_told(void *unused)
{
    warm_up();
    stage = 1;
    while (stage != 2)
        continue;
    confined();
    _exit(0);
}

/* One thread confines another, which is being sampled. */
static void filter_for_all(void)
{
    hot(WORK_MS);
    start_thread(work_when_told, NULL);
    while (stage != 1)
        usleep(100);
    allow_only_exit(SECCOMP_FILTER_FLAG_TSYNC);
    stage = 2;
    syscall(SYS_exit, 0);
}

/* Most filters name a few calls and allow the rest. Sampling goes on under those. */
static void filter_of_debugging_calls(void)
{
    struct sock_filter steps[] = { LOAD_NUMBER, ANSWER(SYS_ptrace, SECCOMP_RET_KILL_PROCESS),
                                   ANSWER(SYS_process_vm_readv, SECCOMP_RET_KILL_PROCESS),
                                   ANSWER(SYS_perf_event_open, SECCOMP_RET_KILL_PROCESS),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW) };

    in_thread(warm_up);
    install(steps, COUNT_OF(steps), SECCOMP_FILTER_FLAG_TSYNC);
    hot(WORK_MS);
}

/* Built static, it is a sandbox that no profiler can enter. $INMATE is this program, dynamic. */
static void launch_under_filter(void)
{
    struct sock_filter steps[] = { LOAD_NUMBER,
                                   ANSWER(SYS_get_robust_list, SECCOMP_RET_KILL_PROCESS),
                                   ANSWER(SYS_shmat, SECCOMP_RET_KILL_PROCESS),
                                   ANSWER(SYS_prctl, SECCOMP_RET_KILL_PROCESS),
                                   ANSWER(SYS_timer_create, SECCOMP_RET_KILL_PROCESS),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW) };

    install(steps, COUNT_OF(steps), 0);
    CHECK(execl(getenv("INMATE"), "inmate", "just_work", NULL) == 0);
}

static void just_work(void)
{
    hot(WORK_MS);
}

/* An emulator of another system's programs gets SIGSYS for each call that they make. */
static void dispatched_calls(void)
{
    hot(WORK_MS);
    warm_up();
    handle(SIGSYS, on_forbidden_call, 0);
    if (prctl(USER_DISPATCH, 1, 0, 0, &selector) != 0)
        return; /* before Linux 5.11, or not on x86-64 */
    selector = DISPATCH_BLOCK;
    confined();
    CHECK(trapped == 0);
    bare_syscall(SYS_getpid, 0, 0, 0, 0);
    CHECK(trapped == 1);
}

/* The vDSO's clock reads the time-stamp counter. */
static void no_time_stamps(void)
{
    warm_up();
    prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
    confined();
    prctl(PR_SET_TSC, PR_TSC_ENABLE);
}

/* A handler inherits this flag, under which any unaligned access raises SIGBUS. */
static void alignment_checks(void)
{
    warm_up();
#ifdef __x86_64__
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | ALIGNMENT_CHECK);
    confined();
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() & ~(uint64_t)ALIGNMENT_CHECK);
#else
    confined();
#endif
}

RUN_ONE_OF(SCENARIO(launch_under_filter), SCENARIO(just_work), SCENARIO(filter_without_libc),
           SCENARIO(filter_in_thread), SCENARIO(filter_for_all),
           SCENARIO(filter_of_debugging_calls), SCENARIO(dispatched_calls),
           SCENARIO(no_time_stamps), SCENARIO(alignment_checks))
