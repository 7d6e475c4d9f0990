/* Runs with a thread pointer that is not libc's, as sandboxes, Wine and some runtimes do. */
#include "scenario.h"

#include <sched.h>
#include <sys/prctl.h>

enum { BLOCK_BYTES = 256 * KIB, SET_FS = 0x1002 };

static volatile sig_atomic_t handled;

static inline void set_thread_pointer(void *pointer)
{
#ifdef __x86_64__
    bare_syscall(SYS_arch_prctl, SET_FS, (long)pointer, 0, 0);
#else
    __asm__ volatile("msr tpidr_el0, %0" : : "r"(pointer) : "memory");
#endif
}

static void count(int number, siginfo_t *info, void *context)
{
    handled++;
}

/* The child shares our memory, and has a block of zeros where libc's data should be. */
static void run_clone(int (*body)(void *))
{
    char *stack = guarded_stack(BLOCK_BYTES), *block = calloc(1, BLOCK_BYTES);

    warm_up();
    await_success(clone(body, stack + BLOCK_BYTES, CLONE_VM | CLONE_VFORK | CLONE_SETTLS | SIGCHLD,
                        NULL, NULL, block + BLOCK_BYTES / 2, NULL));
    CHECK(is_filled_with(block, 0, BLOCK_BYTES));
    free(block);
    hot(WORK_MS);
}

static int only_exit(void *unused)
{
    _exit(0);
}

/* libc touches no thread-local data in these calls while they succeed. */
static int call_and_exec(void *unused)
{
    static char memory[64 * KIB];
    struct rlimit limit;
    sigset_t all;

    sigfillset(&all);
    CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0 && pthread_sigmask(SIG_UNBLOCK, &all, NULL) == 0);
    CHECK(sigaltstack(&(stack_t){ .ss_sp = memory, .ss_size = sizeof memory }, NULL) == 0);
    handle(SIGUSR1, count, SA_ONSTACK);
    CHECK(kill((pid_t)syscall(SYS_getpid), SIGUSR1) == 0 && handled == 1);
    CHECK(signal(SIGTRAP, SIG_DFL) != SIG_ERR && prctl(PR_SET_NAME, "child") == 0);
    CHECK(getrlimit(RLIMIT_AS, &limit) == 0 && setrlimit(RLIMIT_AS, &limit) == 0);
    execve("/bin/true", (char *[]){ "true", NULL }, environ);
    _exit(1);
}

static void clone_exits(void)
{
    run_clone(only_exit);
}

static void clone_execs(void)
{
    run_clone(call_and_exec);
}

static void work_with(void *pointer)
{
    void *volatile libcs = __builtin_thread_pointer();
    pid_t process = getpid(), thread = gettid();

    handle(SIGUSR1, count, SA_ONSTACK);
    warm_up();
    set_thread_pointer(pointer);
    confined();
    bare_syscall(SYS_tgkill, process, thread, SIGUSR1, 0);
    set_thread_pointer(libcs);
    CHECK(handled == 1);
}

static void null(void)
{
    work_with(NULL);
}

static void junk(void)
{
    char *block = guarded_stack(BLOCK_BYTES);

    work_with(block + BLOCK_BYTES / 2);
    CHECK(is_filled_with(block, (char)0xa5, BLOCK_BYTES));
}

static void junk_in_thread(void)
{
    in_thread(junk);
}

RUN_ONE_OF(SCENARIO(clone_exits), SCENARIO(clone_execs), SCENARIO(null), SCENARIO(junk_in_thread))
