/* Tells from the timer's samples whether work that comes in bursts keeps in step with the tick.
 * Pure. Each test asks for so many samples that the bias would by then exceed the sampling error.
 */
#ifndef SB_ENGINE_RHYTHM_H
#define SB_ENGINE_RHYTHM_H

#include "capture/sample_record.h"

enum { SB_RHYTHM_FIRST_VERDICT = SB_BRIEF_SAMPLES, SB_RHYTHM_LAST_VERDICT = 512 };

/* A zeroed one is empty. After its last verdict it starts afresh. */
struct sb_rhythm {
    /* Set for the young threads of a process taken together, whose last lapses are never seen. */
    bool is_of_many_threads;
    uint32_t count;
    uint32_t convicting_count; /* how many samples the standing verdict took; 0 if there is none */
    uint64_t start_ns;
    struct sb_rhythm_sums {
        double exact_us, counted_us, miscount_squares;
    } sums;
    uint32_t ticks[SB_RHYTHM_LAST_VERDICT]; /* since the start */
};

enum sb_verdict { SB_NO_VERDICT, SB_IN_STEP, SB_OUT_OF_STEP };

enum sb_verdict sb_rhythm_add(struct sb_rhythm *rhythm, uint64_t tick_ns, uint64_t time_ns,
                              struct sb_lapse lapse);

/* The same for threads that have ended, with each one's whole life as a lapse. After a verdict,
 * start the sums afresh. */
enum sb_verdict sb_rhythm_judge_totals(const struct sb_rhythm_sums *sums, double thread_count,
                                       uint64_t tick_ns);

#endif
