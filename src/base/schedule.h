/* Places one window of profiling at a random spot in each period, so that it cannot fall into step
 * with the program. Pure: the caller supplies the time and the random draw. */
#ifndef SB_BASE_SCHEDULE_H
#define SB_BASE_SCHEDULE_H

#include <stdint.h>

struct sb_schedule {
    uint64_t window_ns, period_ns;
    uint64_t period_start_ns; /* of the next period that has no window yet */
};

/* A period is window_ns / duty. After a start-up profile, the first period starts at its end.
 * Failure: -EINVAL unless the window is above 0, 0 < duty <= 1, and a period is under 100 years. */
int sb_schedule_init(struct sb_schedule *schedule, uint64_t window_ns, double duty,
                     uint64_t first_period_start_ns);

/* Returns when the next window starts, never before `now_ns`. `draw` is in [0, 1]. Ask as a window
 * begins and, at a duty of 1, the next one follows it without a gap. */
uint64_t sb_schedule_next(struct sb_schedule *schedule, uint64_t now_ns, double draw);

/* A draw in [0, 1) that differs between processes, forked ones too. */
double sb_schedule_draw(void);

/* The point of a grid that follows `due_ns`, which was served at `now_ns`. It is at least half an
 * interval away: missed points are skipped, so a stall causes neither drift nor a rush. */
uint64_t sb_grid_next(uint64_t due_ns, uint64_t interval_ns, uint64_t now_ns);

#endif
