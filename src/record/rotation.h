/* Cuts a recording into windows, on time and on a client's demand, and pauses it between the
 * windows of a duty cycle. */
#ifndef SB_RECORD_ROTATION_H
#define SB_RECORD_ROTATION_H

#include "base/schedule.h"
#include "fleet/delivery.h"
#include "record/naming.h"

/* The recording does not free it, as it must outlive the other tasks. */
struct sb_rotation {
    struct sb_task task;
    struct sb_recorder *recorder;
    struct sb_naming *naming;
    struct sb_delivery *delivery;
    struct sb_history *history;
    uint64_t window_ns;
    struct sb_schedule schedule; /* zero without a duty cycle */

    uint64_t windows_begun;
    bool in_window;
    uint64_t boundary_ns;    /* when the current window ends, or the next begins */
    uint64_t next_window_ns; /* during a window of a duty cycle */
    uint64_t slice_start_ns; /* 0 during the first slice */
    uint64_t last_cut_ns;
    bool cut_requested;
};

/* The first window begins after `delay_ns`. */
int sb_rotation_add(struct sb_rotation *rotation, struct sb_recorder *recorder,
                    const struct sb_fleet_options *options, struct sb_naming *naming,
                    struct sb_delivery *delivery, uint64_t delay_ns);

/* Takes over the builder of the last slice, which is named or NULL, and returns the result of
 * sb_delivery_finish(). */
struct sb_profile *sb_rotation_end(struct sb_rotation *rotation, struct sb_builder *builder);

#endif
