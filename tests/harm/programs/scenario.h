/* A host here holds several scenarios of one kind, and its argument names the one to run. Each
 * checks itself, and calls hot() only while it is in the state that could make a sample harmful. */
#ifndef SB_TESTS_HARM_SCENARIO_H
#define SB_TESTS_HARM_SCENARIO_H

#include "../../hosts/programs/bare_syscall.h"
#include "../../hosts/programs/host.h"

#include <alloca.h>
#include <stdatomic.h>
#include <stdint.h>
#include <ucontext.h>

enum { WORK_MS = 45, WARM_UP_MS = 12, KIB = 1024 };

struct scenario {
    const char *name;
    void (*run)(void);
};

// clang-format off
#define SCENARIO(function) { #function, function }
// clang-format on

#define RUN_ONE_OF(...)                                          \
    int main(int argc, char **argv)                              \
    {                                                            \
        static const struct scenario all[] = { __VA_ARGS__ };    \
        for (size_t i = 0; argc > 1 && i < COUNT_OF(all); i++) { \
            if (strcmp(argv[1], all[i].name) == 0) {             \
                all[i].run();                                    \
                return puts("done") == EOF;                      \
            }                                                    \
        }                                                        \
        return 2;                                                \
    }

/* The kernel's struct sigaction. */
struct kernel_action {
    void *handler;
    unsigned long flags;
    void *restorer;
    uint64_t mask;
};

static _Atomic unsigned long rounds_per_ms;

/* Lets the profiler settle on the thread: choose its clock, and see its stack. */
FRAME __attribute__((unused)) static void warm_up(void)
{
    double start_ms = thread_cpu_ms();
    unsigned long rounds = 0;

    for (; thread_cpu_ms() - start_ms < WARM_UP_MS; rounds += 1000000)
        spin(1000000);
    rounds_per_ms = rounds / WARM_UP_MS;
}

/* Takes the place of hot() where libc and the clock are out of bounds. Call warm_up() first. */
FRAME __attribute__((unused)) static void confined(void)
{
    spin(rounds_per_ms * WORK_MS);
}

/* Works with only a kibibyte left above `low`, which is less than a signal frame. */
FRAME __attribute__((unused)) static void work_near(const char *low)
{
    volatile char *filler = alloca((char *)__builtin_frame_address(0) - low - KIB);

    filler[0] = 1;
    hot(WORK_MS);
    CHECK(filler[0] == 1);
}

static inline void *call(void *function)
{
    ((void (*)(void))function)();
    return NULL;
}

static inline void in_thread(void (*function)(void))
{
    join(start_thread(call, (void *)function));
}

static inline void in_child(void (*function)(void))
{
    pid_t child = checked_fork();

    if (child == 0) {
        function();
        _exit(0);
    }
    await_success(child);
}

static inline void on_fiber(void (*function)(void), char *stack, size_t bytes)
{
    ucontext_t caller, fiber;

    CHECK(getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = bytes };
    fiber.uc_link = &caller;
    makecontext(&fiber, function, 0);
    CHECK(swapcontext(&caller, &fiber) == 0);
}

static inline bool is_filled_with(const char *memory, char value, size_t bytes)
{
    return memory[0] == value && memcmp(memory, memory + 1, bytes - 1) == 0;
}

#endif
