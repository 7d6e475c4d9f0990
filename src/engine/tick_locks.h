/* Finds the threads whose work keeps in step with the kernel's tick, for which the timer's samples
 * give wrong shares. Each gets a clock that is off the tick, or else its time is unsampled. */
#ifndef SB_ENGINE_TICK_LOCKS_H
#define SB_ENGINE_TICK_LOCKS_H

#include "engine/perf_clocks.h"
#include "engine/stack_watch.h"

enum { SB_MAX_STACK_WATCHES = 4 };

struct sb_outside_clock {
    /* It may be NULL. It has the thread sampled from outside for good, or returns false. */
    bool (*take)(void *context, const struct sb_process *process, uint32_t tid);
    void *context;
};

struct sb_tick_locks {
    struct sb_recording *recording;
    const struct sb_images *images;
    struct sb_perf_clocks *perf_clocks;
    uint64_t tick_ns, stride_ns;
    struct sb_outside_clock outside;

    SB_ARRAY(struct sb_timed_thread *) threads; /* by image, then id */
    struct sb_timed_thread *watched[SB_MAX_STACK_WATCHES];
    uint64_t next_peek_ns, peeks_paid_ns;
    uint64_t alert_until_ns; /* the reader keeps that pace, to meet the next young thread in time */
    bool has_locked_young;   /* for its owner to clear */
    bool brief_are_miscounted; /* for its owner to set */
};

/* Sees a clock's sample before it is walked, and may mark it SB_SAMPLE_IN_STEP. Returns false if
 * another source has the thread. */
bool sb_tick_locks_judge(struct sb_tick_locks *locks, struct sb_image *image,
                         struct sb_ring_sample *sample);

/* Looks for threads that escape the tick, if the image's samples have fallen short. */
void sb_tick_locks_find_unseen(struct sb_tick_locks *locks, struct sb_image *image);

/* Call after each drain. Returns when to call it again, or SB_NEVER. */
uint64_t sb_tick_locks_peek(struct sb_tick_locks *locks, uint64_t now_ns);

/* Drops what it knows of threads that have ended. */
void sb_tick_locks_sweep(struct sb_tick_locks *locks, uint64_t now_ns);

/* The time since the last samples is no evidence, as when the recording was paused. */
void sb_tick_locks_resume(struct sb_tick_locks *locks);

void sb_tick_locks_deinit(struct sb_tick_locks *locks);

#endif
