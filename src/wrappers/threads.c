/* Follows each thread from its start to its end. */
#include "base/array.h"
#include "capture/program_signals.h"
#include "capture/safety.h"
#include "wrappers/wrappers.h"

#include <limits.h>
#include <pthread.h>
#include <threads.h>

/* Room for libc's frames above a thread's start routine. */
enum { START_FRAMES_BYTES = 1024 };

/* Its value is the thread's signal stack, or NULL, plus the number of destructor rounds so far and
 * one. A stack is aligned, so the sum holds both. */
static pthread_key_t exit_key;
static atomic_bool has_exit_key;

SB_WRAPS(pthread_create);
SB_WRAPS(thrd_create);

#ifdef __x86_64__
/* musl cancels a thread asynchronously with whatever alignment its stack had. */
static void end_thread(void *value) __attribute__((force_align_arg_pointer));
#endif

static void end_thread(void *value)
{
    uintptr_t round = (uintptr_t)value % _Alignof(struct sb_signal_stack);
    struct sb_signal_stack *stack = (struct sb_signal_stack *)((uintptr_t)value - round);

    /* Staying until the last round of destructors lets the program's own be sampled. */
    if (round < PTHREAD_DESTRUCTOR_ITERATIONS) {
        pthread_setspecific(exit_key, (void *)((uintptr_t)value + 1));
    } else if (sb_host_is_own_process()) {
        sb_captures_end_thread(stack ? stack->tid : (uint32_t)SB_SYSCALL(SYS_gettid));
        if (stack && sb_signal_stack_remove(stack))
            sb_signal_stack_give_back(stack);
    }
}

/* `stack` may be NULL. */
static void follow_thread(struct sb_signal_stack *stack)
{
    uint32_t tid = (uint32_t)SB_SYSCALL(SYS_gettid);

    if (stack && !sb_host.has_signal_stacks) {
        sb_signal_stack_give_back(stack);
        stack = NULL;
    }
    pthread_setspecific(exit_key, (void *)((uintptr_t)stack + 1));
    if (stack)
        sb_signal_stack_install(stack, tid);
    /* Before glibc 2.34, libc's thread for timers waits for the agent's signal. */
    if (!(sb_signal_mask(SIG_BLOCK, 0) & SB_SIGNAL_BIT(sb_host.signal)))
        sb_captures_begin_thread(tid, sb_cpu_thread_pointer());
}

void sb_follow_threads(void)
{
    has_exit_key = pthread_key_create(&exit_key, end_thread) == 0;
    if (has_exit_key)
        follow_thread(sb_host.has_signal_stacks ? sb_signal_stack_take(SB_SIGNAL_STACK_BYTES)
                                                : NULL);
}

/* Kept out of run_thread(), whose tail call needs a frame that nothing points into. */
__attribute__((noinline)) static void follow_new_thread(struct sb_signal_stack *stack)
{
    uintptr_t top = (uintptr_t)__builtin_frame_address(0) + START_FRAMES_BYTES;

    top = SB_MIN(top, sb_cpu_thread_pointer());
    stack->thread = (struct sb_stack_bounds){ top - SB_MIN(top, stack->thread_stack_bytes), top };
    if (!sb_host.is_retired)
        follow_thread(stack);
}

static void *run_thread(void *stack)
{
    void *(*routine)(void *) = ((struct sb_signal_stack *)stack)->routine;
    void *argument = ((struct sb_signal_stack *)stack)->argument;

    follow_new_thread(stack);
    return routine(argument);
}

static bool has_room_for_stack(void)
{
    size_t total_bytes = sb_signal_stacks_next_total_bytes();

    return total_bytes == 0 || !sb_is_much_of_address_limit(total_bytes, sb_address_limit_bytes());
}

/* Returns NULL if the thread must go unfollowed. */
static struct sb_signal_stack *prepare_thread(const pthread_attr_t *attributes,
                                              void *(*routine)(void *), void *argument)
{
    pthread_attr_t defaults;

    sb_embedder.start();
    if (!sb_host.has_threads && routine != sb_host.own_thread_routine) {
        sb_host.has_threads = true;
        /* gprof sets its handler inside libc. */
        sb_program_action_adopt(SIGPROF);
    }
    struct sb_signal_stack *stack = has_exit_key && routine != sb_host.own_thread_routine &&
                                            sb_host_is_own_process() && has_room_for_stack()
                                        ? sb_signal_stack_take(SB_SIGNAL_STACK_BYTES)
                                        : NULL;
    if (!stack)
        return NULL;
    stack->routine = routine;
    stack->argument = argument;
    pthread_attr_init(&defaults);
    pthread_attr_getstacksize(attributes ? attributes : &defaults, &stack->thread_stack_bytes);
    pthread_attr_destroy(&defaults);
    return stack;
}

SB_EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                             void *(*routine)(void *), void *argument)
{
    struct sb_signal_stack *stack = prepare_thread(attributes, routine, argument);

    if (!stack)
        return SB_NEXT(pthread_create)(thread, attributes, routine, argument);
    int error = SB_NEXT(pthread_create)(thread, attributes, run_thread, stack);
    if (error)
        sb_signal_stack_give_back(stack);
    return error;
}

/* The two kinds of routine differ only in the width of the register that they return. */
SB_EXPORT int thrd_create(thrd_t *thread, thrd_start_t routine, void *argument)
{
    struct sb_signal_stack *stack =
        prepare_thread(NULL, (void *(*)(void *))(void *)routine, argument);

    if (!stack)
        return SB_NEXT(thrd_create)(thread, routine, argument);
    int result = SB_NEXT(thrd_create)(thread, (thrd_start_t)(void *)run_thread, stack);
    if (result != thrd_success)
        sb_signal_stack_give_back(stack);
    return result;
}
