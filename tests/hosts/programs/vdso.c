/* Two callers spend their time in the vDSO. */
#include "host.h"

#include <sys/time.h>

static void read_clock(void)
{
    for (int i = 0; i < 5000; i++)
        clock_ms(CLOCK_MONOTONIC);
}

static void read_time_of_day(void)
{
    struct timeval now;

    for (int i = 0; i < 5000; i++)
        gettimeofday(&now, NULL);
}

FRAME static double first_caller(void)
{
    return repeat_for(150, read_clock);
}

FRAME static double second_caller(void)
{
    return repeat_for(150, read_time_of_day);
}

int main(void)
{
    spent("main;first_caller", first_caller());
    spent("main;second_caller", second_caller());
    return finish();
}
