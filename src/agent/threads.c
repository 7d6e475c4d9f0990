/* Follows each thread from its start to its end. */
#include "agent/agent.h"
#include "base/array.h"
#include "capture/cpu.h"

#include <limits.h>
#include <pthread.h>
#include <threads.h>

/* Room for libc's frames above a thread's start routine. */
enum { START_FRAMES_BYTES = 1024 };

/* It travels in the new thread's signal stack, as malloc() would give the thread an arena. */
struct thread_start {
    void *(*routine)(void *);
    void *argument;
    size_t stack_bytes;
    uint64_t trap_witness;
};

static pthread_key_t exit_key;
static bool has_exit_key;

SB_WRAPS(pthread_create);
SB_WRAPS(thrd_create);
SB_WRAPS(pthread_cancel);

void sb_agent_start_timer(const struct sb_thread_stack *stack)
{
    sb_target_start(&sb_thread.target, &sb_agent.capture, (uint32_t)SB_SYSCALL(SYS_gettid), stack,
                    SB_AGENT_SIGNAL, (union sigval){ .sival_ptr = &sb_agent });
}

#ifdef __x86_64__
/* musl cancels a thread asynchronously with whatever alignment its stack had. */
static void end_thread(void *value) __attribute__((force_align_arg_pointer));
#endif

static void end_thread(void *value)
{
    /* Staying until the last round of destructors lets the program's own be sampled. */
    if (++sb_thread.exit_rounds < PTHREAD_DESTRUCTOR_ITERATIONS) {
        pthread_setspecific(exit_key, value);
    } else if (sb_agent_is_own_process()) {
        sb_target_stop(&sb_thread.target);
        sb_target_settle(&sb_thread.target);
        sb_signal_stack_remove();
    }
}

static void follow_thread(void *signal_stack, const struct sb_thread_stack *stack)
{
    pthread_setspecific(exit_key, &sb_thread);
    sb_signal_stack_install(signal_stack);
    sb_agent_adopt_mask();
    sb_agent_start_timer(stack);
}

void sb_agent_follow_first_thread(void)
{
    struct sb_thread_stack stack;
    void *signal_stack = sb_signal_stack_take();

    has_exit_key = pthread_key_create(&exit_key, end_thread) == 0;
    sb_main_stack_init(&stack);
    if (has_exit_key && signal_stack)
        follow_thread(signal_stack, &stack);
}

/* Kept out of run_thread(), whose tail call needs a frame that nothing points into. */
__attribute__((noinline)) static void follow_new_thread(struct thread_start *start)
{
    uintptr_t top = (uintptr_t)__builtin_frame_address(0) + START_FRAMES_BYTES;
    struct sb_thread_stack stack;

    sb_thread.trap_witness = start->trap_witness;
    sb_thread_stack_init(&stack, SB_MIN(top, sb_cpu_thread_pointer()), start->stack_bytes);
    if (sb_agent.sampling)
        follow_thread(start, &stack);
}

static void *run_thread(void *start)
{
    void *(*routine)(void *) = ((struct thread_start *)start)->routine;
    void *argument = ((struct thread_start *)start)->argument;

    follow_new_thread(start);
    return routine(argument);
}

/* Returns NULL if the thread must go unsampled. */
static struct thread_start *prepare_thread(const pthread_attr_t *attributes,
                                           void *(*routine)(void *), void *argument)
{
    pthread_attr_t defaults;

    sb_agent_start();
    struct thread_start *start = sb_agent.sampling && has_exit_key && sb_agent_is_own_process()
                                     ? sb_signal_stack_take()
                                     : NULL;
    if (!start)
        return NULL;
    *start = (struct thread_start){ routine, argument, 0, sb_thread.trap_witness };
    pthread_attr_init(&defaults);
    pthread_attr_getstacksize(attributes ? attributes : &defaults, &start->stack_bytes);
    pthread_attr_destroy(&defaults);
    return start;
}

SB_EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                             void *(*routine)(void *), void *argument)
{
    struct thread_start *start = prepare_thread(attributes, routine, argument);

    if (!start)
        return SB_NEXT(pthread_create)(thread, attributes, routine, argument);
    int error = SB_NEXT(pthread_create)(thread, attributes, run_thread, start);
    if (error)
        sb_signal_stack_give_back(start);
    return error;
}

/* The two kinds of routine differ only in the width of the register that they return. */
SB_EXPORT int thrd_create(thrd_t *thread, thrd_start_t routine, void *argument)
{
    struct thread_start *start = prepare_thread(NULL, (void *(*)(void *))(void *)routine, argument);

    if (!start)
        return SB_NEXT(thrd_create)(thread, routine, argument);
    int result = SB_NEXT(thrd_create)(thread, (thrd_start_t)(void *)run_thread, start);
    if (result != thrd_success)
        sb_signal_stack_give_back(start);
    return result;
}

/* libc installs its own handler for our signal on the first call. We go in front of it again. */
SB_EXPORT int pthread_cancel(pthread_t thread)
{
    static atomic_flag called = ATOMIC_FLAG_INIT;
    bool first = !atomic_flag_test_and_set(&called);
    int error = SB_NEXT(pthread_cancel)(thread);

    /* Elsewhere the library shares the signal, and two handlers must not forward in a circle. */
    if (sb_agent.sampling && (first || (int)SB_AGENT_SIGNAL != (int)SB_LIBRARY_SIGNAL))
        sb_signal_take(SB_AGENT_SIGNAL, sb_agent_handle_timer,
                       &sb_agent.program_actions[SB_AGENT_SIGNAL]);
    return error;
}
