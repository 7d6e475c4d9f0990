/* What the awkward hosts share. A host checks its own behaviour, and says on stdout what a right
 * profile of it holds. Stacks are written "outer;inner" and may skip frames. */
#ifndef SB_TESTS_HOST_H
#define SB_TESTS_HOST_H

#include "burn.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define CHECK(condition) ((condition) ? (void)0 : fail(#condition, __FILE__, __LINE__))

__attribute__((noreturn)) static inline void fail(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: failed: %s (errno %d)\n", file, line, condition, errno);
    _exit(1);
}

/* One write for each line, so that threads and children can all speak. */
#define SAY(...)                                                     \
    do {                                                             \
        char said[256];                                              \
        int said_bytes = snprintf(said, sizeof said, __VA_ARGS__);   \
        CHECK(write(STDOUT_FILENO, said, said_bytes) == said_bytes); \
    } while (0)

/* Claims that one unbroken piece of work took this long under this stack. */
static inline void spent(const char *stack, double ms)
{
    SAY("spent %s %.3f\n", stack, ms);
}

/* The same in a child process, which `record` follows and the library leaves alone. */
static inline void child_spent(const char *stack, double ms)
{
    SAY("child_spent %s %.3f\n", stack, ms);
}

/* Claims how long it was under this stack, on a CPU or off, which a wall profile holds. */
static inline void elapsed(const char *stack, double ms)
{
    SAY("elapsed %s %.3f\n", stack, ms);
}

static inline void never(const char *stack)
{
    SAY("never %s\n", stack);
}

/* The host shuts samples out of this stack, so its time may be under [unsampled], with this cause.
 */
static inline void out_of_reach(const char *stack, const char *cause)
{
    SAY("out_of_reach %s %s\n", stack, cause);
}

/* Nothing shows the callers of this frame, so a stack that holds it may be under [truncated]. */
static inline void unwalkable(const char *frame)
{
    SAY("unwalkable %s\n", frame);
}

/* A process that profiles itself must write the file while it can: before it is killed, execs or
 * gives up its rights. The library goes on sampling after this. */
static inline void save_profile(void)
{
    void (*save)(void) = (void (*)(void))dlsym(RTLD_DEFAULT, "shim_save_profile");

    if (save)
        save();
}

static inline double usage_ms(int who)
{
    struct rusage usage;

    CHECK(getrusage(who, &usage) == 0);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1e3 +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e3;
}

/* Claims the kernel's account of the CPU time so far. main() ends with `return finish()`. */
static inline int finish(void)
{
    SAY("total %.3f %.3f\n", usage_ms(RUSAGE_SELF), usage_ms(RUSAGE_CHILDREN));
    return 0;
}

/* Picks a repeat count or a duration: `make stress` runs the hosts at full size. */
static inline int sized(int quick, int full)
{
    return getenv("HOSTS_FULL") ? full : quick;
}

/* Varies a length at random, so that a loop of brief work does not fall in step with the tick. */
static inline double about(double ms)
{
    return ms * (0.5 + (double)((unsigned long)(clock_ms(CLOCK_MONOTONIC) * 1e6) % 1009) / 1009);
}

FRAME __attribute__((unused)) static double hot(double ms)
{
    return burn_ms(ms);
}

static inline pthread_t start_thread(void *(*body)(void *), void *argument)
{
    pthread_t thread;

    CHECK(pthread_create(&thread, NULL, body, argument) == 0);
    return thread;
}

static inline void join(pthread_t thread)
{
    CHECK(pthread_join(thread, NULL) == 0);
}

static inline void run_threads(int count, void *(*body)(void *))
{
    pthread_t *threads = (pthread_t *)calloc(count, sizeof *threads);

    CHECK(threads);
    for (int i = 0; i < count; i++)
        threads[i] = start_thread(body, NULL);
    for (int i = 0; i < count; i++)
        join(threads[i]);
    free(threads);
}

static inline pid_t checked_fork(void)
{
    pid_t child = fork();

    CHECK(child >= 0);
    return child;
}

static inline void await_success(pid_t child)
{
    int status;

    CHECK(waitpid(child, &status, 0) == child);
    if (status != 0)
        fprintf(stderr, "wait status %#x\n", status);
    CHECK(status == 0);
}

static inline void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action;

    memset(&action, 0, sizeof action);
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO | flags;
    CHECK(sigaction(number, &action, NULL) == 0);
}

/* Maps junk-filled memory between two guard pages. */
static inline char *guarded_stack(size_t bytes)
{
    size_t page = (size_t)getpagesize(), inner = (bytes + page - 1) / page * page;
    char *low = (char *)mmap(NULL, inner + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    CHECK(low != MAP_FAILED && mprotect(low + page, inner, PROT_READ | PROT_WRITE) == 0);
    return (char *)memset(low + page, 0xa5, inner);
}

static inline void use_alternate_stack(size_t bytes)
{
    stack_t stack = { .ss_sp = guarded_stack(bytes), .ss_flags = 0, .ss_size = bytes };

    CHECK(sigaltstack(&stack, NULL) == 0);
}

#endif
