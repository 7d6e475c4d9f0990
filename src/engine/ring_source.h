/* The source of snapshots that threads take of themselves: it drains their ring, and gives them
 * perf clocks. The agent writes to such a ring, and so does the library. */
#ifndef SB_ENGINE_RING_SOURCE_H
#define SB_ENGINE_RING_SOURCE_H

#include "engine/tick_locks.h"
#include "engine/wait_board.h"

/* The first member of its user's struct. */
struct sb_ring_source {
    struct sb_source source;
    struct sb_recording *recording;
    const struct sb_ring *ring;

    /* It may be NULL. It gets the requests that are not about perf clocks, and the image
     * that sent one if that is known. */
    void (*serve_request)(struct sb_ring_source *source, const struct sb_request_record *request,
                          const struct sb_image *image);

    struct sb_images images;
    struct sb_board_reader locks;
    struct sb_perf_clocks perf_clocks;
    struct sb_tick_locks tick_locks;
    uint64_t perf_sampled_ns;
    uint64_t start_ns, drain_interval_ns, next_sweep_ns;
    size_t next_to_hear;
    bool is_draining;
    int failure; /* of the drain under way */
};

/* Sets up all but the callback and the task's `descriptor` and `destroy`. The ring must outlive
 * the recording's jobs. */
void sb_ring_source_init(struct sb_ring_source *source, struct sb_recording *recording,
                         const struct sb_ring *ring, uint64_t period_ns, int reserved_signal,
                         uint8_t perf_signals);

/* Has the writers stop, and wait for no answer. */
void sb_ring_source_deinit(struct sb_ring_source *source);

/* Passes on the waits for locks that are under way. Drain the ring first. */
void sb_ring_source_look_at_waits(struct sb_ring_source *source, enum sb_board_occasion occasion);

/* The task's `serve`, for a user that adds to it. */
int sb_ring_source_serve(struct sb_task *task, struct sb_recording *recording, uint64_t now_ns);

#endif
