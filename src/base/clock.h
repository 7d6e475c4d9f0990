#ifndef SB_BASE_CLOCK_H
#define SB_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define SB_NS_PER_US UINT64_C(1000)
#define SB_NS_PER_MS UINT64_C(1000000)
#define SB_NS_PER_S UINT64_C(1000000000)

static inline uint64_t sb_timespec_to_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * SB_NS_PER_S + (uint64_t)time.tv_nsec;
}

static inline struct timespec sb_timespec_from_ns(uint64_t ns)
{
    return (struct timespec){ (time_t)(ns / SB_NS_PER_S), (long)(ns % SB_NS_PER_S) };
}

/* Returns 0 if the clock cannot be read. Async-signal-safe. */
static inline uint64_t sb_clock_ns(clockid_t clock)
{
    struct timespec now = { 0 };

    clock_gettime(clock, &now);
    return sb_timespec_to_ns(now);
}

/* The clock of every timestamp in the pipeline. */
static inline uint64_t sb_now_ns(void)
{
    return sb_clock_ns(CLOCK_MONOTONIC);
}

#endif
