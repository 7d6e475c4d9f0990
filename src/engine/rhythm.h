/* Tells from the timer's samples whether work that comes in bursts keeps in step with the tick.
 * Pure. Each test asks for so many samples that the bias would by then exceed the sampling error.
 */
#ifndef SB_ENGINE_RHYTHM_H
#define SB_ENGINE_RHYTHM_H

#include "capture/sample_record.h"

enum { SB_RHYTHM_FIRST_VERDICT = 32, SB_RHYTHM_LAST_VERDICT = 512 };

/* A zeroed one is empty. After its last verdict it starts afresh. */
struct sb_rhythm {
    /* Set for the young threads of a process taken together, whose last lapses are never seen. */
    bool is_of_many_threads;
    uint32_t count;
    uint32_t convicting_count; /* how many samples the standing verdict took; 0 if there is none */
    uint64_t start_ns;
    struct sb_rhythm_sums {
        double count, exact_us, exact_squares, counted_us, miscount_squares;
    } sums;
    uint32_t ticks[SB_RHYTHM_LAST_VERDICT]; /* since the start */
};

enum sb_verdict { SB_NO_VERDICT, SB_IN_STEP, SB_OUT_OF_STEP };

enum sb_verdict sb_rhythm_add(struct sb_rhythm *rhythm, uint64_t tick_ns, uint64_t time_ns,
                              const struct sb_sample_info *info);

#endif
