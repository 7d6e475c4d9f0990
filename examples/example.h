/* What the examples share: an exit on failure, and some work to profile. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <stackbeat/stackbeat.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define MS UINT64_C(1000000)

static inline void check(int result)
{
    if (result < 0) {
        fprintf(stderr, "stackbeat: %s\n", stackbeat_last_error());
        exit(1);
    }
}

static inline double cpu_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static inline void work_for_ms(double ms)
{
    for (double end_ms = cpu_ms() + ms; cpu_ms() < end_ms;)
        for (volatile int i = 0; i < 50000; i++)
            continue;
}

#endif
