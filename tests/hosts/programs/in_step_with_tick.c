/* Two functions alternate in step with the scheduler's tick, so a tick always finds the same. */
#include "host.h"

/* The coarse clock moves once a tick, and its resolution is the tick's length. */
FRAME static void until_tick(void)
{
    double start = thread_cpu_ms(), coarse = clock_ms(CLOCK_MONOTONIC_COARSE);

    while (clock_ms(CLOCK_MONOTONIC_COARSE) == coarse)
        spin(1000);
    spent("main;until_tick", thread_cpu_ms() - start);
}

FRAME static void after_tick(double ms)
{
    spent("main;after_tick", burn_ms(ms));
}

int main(void)
{
    struct timespec tick;

    CHECK(clock_getres(CLOCK_MONOTONIC_COARSE, &tick) == 0);
    /* Without perf, only the sum of the two is judged. */
    SAY("in_step\n");
    while (thread_cpu_ms() < sized(600, 5000)) {
        until_tick();
        after_tick((double)tick.tv_nsec / 2e6);
    }
    return finish();
}
