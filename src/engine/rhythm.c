#include "engine/rhythm.h"

#include "base/array.h"

enum { MAX_CYCLE_TICKS = 64, DEVIATIONS = 5, LEAST_THREADS = 6, LEAST_MISCOUNTED_TICKS = 14 };

/* Whether the ticks' count disagrees with the CPU time, by more than chance and by enough to
 * matter. A busy scheduler hides a thread from some ticks, so too few take a wider margin. */
static bool is_miscounted(const struct sb_rhythm_sums *sums)
{
    double miscount_us = sums->counted_us - sums->exact_us;

    return miscount_us * miscount_us > DEVIATIONS * DEVIATIONS * sums->miscount_squares &&
           (sums->counted_us > 1.04 * sums->exact_us || 1.5 * sums->counted_us < sums->exact_us);
}

/* Whether, in a cycle of so many ticks, the same few find the work each time and others never do.
 * They then see it at those few points alone. */
static bool has_cycle(const struct sb_rhythm *rhythm, uint32_t length)
{
    uint32_t found[MAX_CYCLE_TICKS] = { 0 }, most = 0, points = 0, strays = 0;

    for (uint32_t i = 0; i < rhythm->count; i++)
        found[rhythm->ticks[i] % length]++;
    for (uint32_t i = 0; i < length; i++)
        most = SB_MAX(most, found[i]);
    for (uint32_t i = 0; i < length; i++) {
        points += found[i] > most / 4;
        strays += found[i] > most / 4 ? 0 : found[i];
    }
    return points < length && 16 + 7 * points * points <= rhythm->count &&
           strays * 4 * (length + points) <= rhythm->count * (length - points) / points;
}

static bool is_in_step(const struct sb_rhythm *rhythm)
{
    for (uint32_t length = 2; length <= MAX_CYCLE_TICKS; length++)
        if (has_cycle(rhythm, length))
            return true;
    return !rhythm->is_of_many_threads && is_miscounted(&rhythm->sums);
}

static void add_lapse(struct sb_rhythm_sums *sums, double exact_us, double counted_us)
{
    sums->exact_us += exact_us;
    sums->counted_us += counted_us;
    sums->miscount_squares += (counted_us - exact_us) * (counted_us - exact_us);
}

enum sb_verdict sb_rhythm_add(struct sb_rhythm *rhythm, uint64_t tick_ns, uint64_t time_ns,
                              struct sb_lapse lapse)
{
    if (rhythm->count == 0 || rhythm->count == SB_RHYTHM_LAST_VERDICT) {
        rhythm->count = 0;
        rhythm->start_ns = time_ns;
        rhythm->sums = (struct sb_rhythm_sums){ 0 };
    }
    uint64_t age_ns = time_ns - SB_MIN(time_ns, rhythm->start_ns);

    rhythm->ticks[rhythm->count++] = (uint32_t)((age_ns + tick_ns / 2) / tick_ns);
    add_lapse(&rhythm->sums, lapse.exact_us, lapse.counted_us);
    if (rhythm->count < SB_RHYTHM_FIRST_VERDICT || (rhythm->count & (rhythm->count - 1)))
        return SB_NO_VERDICT;
    if (is_in_step(rhythm)) {
        if (!rhythm->convicting_count)
            rhythm->convicting_count = rhythm->count;
        return SB_IN_STEP;
    }
    if (rhythm->count < rhythm->convicting_count)
        return SB_NO_VERDICT;
    rhythm->convicting_count = 0;
    return SB_OUT_OF_STEP;
}

enum sb_verdict sb_rhythm_judge_totals(const struct sb_rhythm_sums *sums, double thread_count,
                                       uint64_t tick_ns)
{
    double miscount_us = sums->counted_us - sums->exact_us, tick_us = (double)tick_ns / 1000;
    double squared = miscount_us * miscount_us;

    if (thread_count >= LEAST_THREADS &&
        __builtin_fabs(miscount_us) >
            SB_MAX(LEAST_MISCOUNTED_TICKS * tick_us, 0.04 * sums->exact_us) &&
        squared > DEVIATIONS * DEVIATIONS * (sums->miscount_squares - squared / thread_count))
        return SB_IN_STEP;
    return sums->exact_us >= SB_RHYTHM_LAST_VERDICT * tick_us ? SB_OUT_OF_STEP : SB_NO_VERDICT;
}
