/* Gives every signal its default action, as a daemon or a runtime does, and works on. A sample's
 * signal would then end it. The instruction is there only with -DWITHOUT_LIBC, since a profiler
 * may look for it. */
#include "scenario.h"

static void reset_all(void (*reset)(int number))
{
    warm_up();
    for (int number = 1; number < _NSIG; number++)
        reset(number);
    hot(WORK_MS);
}

static const struct kernel_action default_action;

#ifdef WITHOUT_LIBC
static void reset_by_instruction(int number)
{
    bare_syscall(SYS_rt_sigaction, number, (long)&default_action, 0, sizeof default_action.mask);
}

static void without_libc(void)
{
    reset_all(reset_by_instruction);
}

RUN_ONE_OF(SCENARIO(without_libc))
#else
static void reset_by_syscall(int number)
{
    syscall(SYS_rt_sigaction, number, &default_action, NULL, sizeof default_action.mask);
}

static void by_syscall(void)
{
    reset_all(reset_by_syscall);
}

static void by_syscall_in_thread(void)
{
    warm_up();
    in_thread(by_syscall);
    warm_up();
}

RUN_ONE_OF(SCENARIO(by_syscall), SCENARIO(by_syscall_in_thread))
#endif
