/* Sets alternate signal stacks in every way, and expects its handlers to run just there. */
#include "scenario.h"

enum { STACK_BYTES = 64 * KIB, THREADS = 2 };
#define DISARMS_ITSELF ((int)(1U << 31))

static _Thread_local stack_t own;
static _Thread_local void (*volatile action)(void);
static _Thread_local volatile sig_atomic_t handled;

static void on_signal(int number, siginfo_t *info, void *context)
{
    const stack_t *told = &((ucontext_t *)context)->uc_stack;

    CHECK((uintptr_t)__builtin_frame_address(0) - (uintptr_t)own.ss_sp < own.ss_size);
    CHECK(told->ss_sp == own.ss_sp && told->ss_size == own.ss_size);
    if (number == SIGUSR1 && action)
        action();
    handled++;
}

static void set_stack(size_t bytes, int flags)
{
    own = (stack_t){ .ss_sp = guarded_stack(bytes), .ss_flags = flags, .ss_size = bytes };
    CHECK(sigaltstack(&own, NULL) == 0);
}

static void run_in_handler(void (*function)(void))
{
    int before = handled;

    action = function;
    handle(SIGUSR1, on_signal, SA_ONSTACK);
    CHECK(raise(SIGUSR1) == 0 && handled > before);
}

static int stack_flags(void)
{
    stack_t seen;

    CHECK(sigaltstack(NULL, &seen) == 0);
    return seen.ss_flags;
}

static void work(void)
{
    hot(WORK_MS);
}

static void work_at_the_bottom(void)
{
    work_near(own.ss_sp);
}

static void nest_and_work(void)
{
    CHECK(stack_flags() == SS_ONSTACK);
    CHECK(sigaltstack(&own, NULL) == -1 && errno == EPERM);
    handle(SIGUSR2, on_signal, SA_ONSTACK);
    CHECK(raise(SIGUSR2) == 0);
    hot((double)WORK_MS / THREADS);
}

static void *set_use_and_drop(void *unused)
{
    warm_up();
    CHECK(stack_flags() == SS_DISABLE);
    set_stack(STACK_BYTES, 0);
    run_in_handler(nest_and_work);
    CHECK(handled == 2 && stack_flags() == 0);
    CHECK(sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL) == 0);
    CHECK(munmap(own.ss_sp, own.ss_size) == 0 && stack_flags() == SS_DISABLE);
    warm_up();
    return NULL;
}

static void set_late_in_threads(void)
{
    run_threads(THREADS, set_use_and_drop);
}

/* No handler of the program's asks for the stack, so nothing may be written to it. */
static void smallest_and_unused(void)
{
    size_t bytes = KIB;
    char *memory = guarded_stack(STACK_BYTES);

    warm_up();
    while (sigaltstack(&(stack_t){ .ss_sp = memory + STACK_BYTES / 2, .ss_size = bytes }, NULL) !=
           0)
        CHECK((bytes += 64) < STACK_BYTES / 2);
    work();
    CHECK(is_filled_with(memory, (char)0xa5, STACK_BYTES));
}

static void work_after_freeing(int flags)
{
    warm_up();
    set_stack(STACK_BYTES, flags);
    CHECK(mprotect(own.ss_sp, own.ss_size, PROT_NONE) == 0);
    work();
}

static void freed(void)
{
    work_after_freeing(0);
}

static void freed_and_disarming(void)
{
    work_after_freeing(DISARMS_ITSELF);
}

static void nearly_full(void)
{
    warm_up();
    set_stack(STACK_BYTES, 0);
    run_in_handler(work_at_the_bottom);
}

static void nearly_full_and_disarming(void)
{
    warm_up();
    set_stack(STACK_BYTES, DISARMS_ITSELF);
    run_in_handler(work_at_the_bottom);
}

static void switch_away(void)
{
    CHECK(stack_flags() == SS_DISABLE);
    on_fiber(work, guarded_stack(STACK_BYTES), STACK_BYTES);
}

/* What SS_AUTODISARM is for: a handler leaves its stack for a while, and finds it as it was. */
static void disarming(void)
{
    warm_up();
    set_stack(STACK_BYTES, DISARMS_ITSELF);
    run_in_handler(switch_away);
    CHECK(stack_flags() == DISARMS_ITSELF);
    run_in_handler(NULL);
}

static void use_and_work(void)
{
    run_in_handler(work);
}

static void inherited(void)
{
    set_stack(STACK_BYTES, 0);
    warm_up();
    in_child(use_and_work);
    use_and_work();
}

/* As runtimes do: a stack that is there already is used, and only otherwise is one set. */
static void adopt_or_set(long (*system_call)(const stack_t *, stack_t *))
{
    warm_up();
    CHECK(system_call(NULL, &own) == 0);
    if (own.ss_flags & SS_DISABLE) {
        own = (stack_t){ .ss_sp = guarded_stack(STACK_BYTES), .ss_size = STACK_BYTES };
        CHECK(system_call(&own, NULL) == 0);
    }
    use_and_work();
}

static long through_syscall(const stack_t *wanted, stack_t *before)
{
    return syscall(SYS_sigaltstack, wanted, before);
}

static void set_by_syscall(void)
{
    adopt_or_set(through_syscall);
}

#ifdef WITHOUT_LIBC
static long through_instruction(const stack_t *wanted, stack_t *before)
{
    return bare_syscall(SYS_sigaltstack, (long)wanted, (long)before, 0, 0);
}

static void set_without_libc(void)
{
    adopt_or_set(through_instruction);
}

RUN_ONE_OF(SCENARIO(set_without_libc))
#else
RUN_ONE_OF(SCENARIO(set_late_in_threads), SCENARIO(smallest_and_unused), SCENARIO(freed),
           SCENARIO(freed_and_disarming), SCENARIO(nearly_full),
           SCENARIO(nearly_full_and_disarming), SCENARIO(disarming), SCENARIO(inherited),
           SCENARIO(set_by_syscall))
#endif
