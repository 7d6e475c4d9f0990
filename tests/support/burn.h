/* Spends a known amount of CPU time in the calling function, however busy the machine is. */
#ifndef SB_TESTS_BURN_H
#define SB_TESTS_BURN_H

#include <time.h>

/* Marks a function that keeps its own frame and its own name at any optimisation level. */
#ifdef __clang__
#define FRAME __attribute__((noinline, disable_tail_calls))
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

#define INLINED static inline __attribute__((always_inline))

INLINED double clock_ms(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

INLINED double thread_cpu_ms(void)
{
    return clock_ms(CLOCK_THREAD_CPUTIME_ID);
}

INLINED void spin(unsigned long rounds)
{
    for (unsigned long i = 0; i < rounds; i++)
        __asm__ volatile("" : "+r"(i));
}

/* Calls step, if any, until this thread has used ms of CPU time, and returns the time really used.
 * Reading the CPU clock is a system call that invites a switch of threads, so it is done rarely. */
INLINED double repeat_for(double ms, void (*step)(void))
{
    double start = thread_cpu_ms(), used = 0;

    do {
        double earliest_end = clock_ms(CLOCK_MONOTONIC) + ms - used;

        do {
            if (step)
                step();
            else
                spin(100000);
        } while (clock_ms(CLOCK_MONOTONIC) < earliest_end);
        used = thread_cpu_ms() - start;
    } while (used < ms);
    return used;
}

INLINED double burn_ms(double ms)
{
    return repeat_for(ms, NULL);
}

#endif
