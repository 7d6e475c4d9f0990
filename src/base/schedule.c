#include "base/schedule.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_PERIOD_NS (100 * 365.25 * 24 * 3600 * 1e9)

int sb_schedule_init(struct sb_schedule *schedule, uint64_t window_ns, double duty,
                     uint64_t first_period_start_ns)
{
    if (window_ns == 0)
        return sb_fail(EINVAL, "a profile must last longer than zero");
    if (!(duty > 0 && duty <= 1))
        return sb_fail(EINVAL, "the duty is %g, but must be above 0 and at most 1", duty);

    double period_ns = (double)window_ns / duty;
    if (period_ns > MAX_PERIOD_NS)
        return sb_fail(EINVAL, "at a duty of %g, profiles would be over 100 years apart", duty);
    *schedule = (struct sb_schedule){
        .window_ns = window_ns,
        .period_ns = SB_MAX(window_ns, (uint64_t)(period_ns + 0.5)),
        .period_start_ns = first_period_start_ns,
    };
    return 0;
}

uint64_t sb_schedule_next(struct sb_schedule *schedule, uint64_t now_ns, double draw)
{
    uint64_t start_ns = SB_MAX(schedule->period_start_ns, now_ns);

    schedule->period_start_ns = start_ns + schedule->period_ns;
    return start_ns + (uint64_t)(draw * (double)(schedule->period_ns - schedule->window_ns));
}

double sb_schedule_draw(void)
{
    /* Needs no state that fork would copy, and no system call that a sandbox may refuse. */
    uint64_t now_ns = sb_now_ns();
    unsigned short seed[3] = { (unsigned short)now_ns, (unsigned short)(now_ns >> 16),
                               (unsigned short)getpid() };

    return erand48(seed);
}

uint64_t sb_grid_next(uint64_t due_ns, uint64_t interval_ns, uint64_t now_ns)
{
    uint64_t earliest_ns = now_ns + interval_ns / 2;

    if (earliest_ns <= due_ns + interval_ns)
        return due_ns + interval_ns;
    return due_ns + (earliest_ns - due_ns + interval_ns - 1) / interval_ns * interval_ns;
}
