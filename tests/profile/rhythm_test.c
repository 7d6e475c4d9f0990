/* Plays periodic threads against a tick, and checks the verdict on each. */
#include "engine/rhythm.h"
#include "support.h"

#include <stdlib.h>

enum { TICK_US = 4000 };

/* The thread runs for the first `busy_us` of each period, which may vary by `jitter_us`. */
static enum sb_verdict play(uint64_t period_us, uint64_t busy_us, uint64_t jitter_us)
{
    static struct sb_rhythm rhythm;
    enum sb_verdict verdict = SB_NO_VERDICT;
    uint64_t start_us = TICK_US - 100, used_us = 0, sampled_us = 0;
    unsigned seed = 1;

    rhythm = (struct sb_rhythm){ 0 };
    for (uint64_t tick_us = TICK_US; rhythm.count < SB_RHYTHM_LAST_VERDICT; tick_us += TICK_US) {
        for (; start_us + busy_us <= tick_us; used_us += busy_us)
            start_us += period_us + (uint64_t)rand_r(&seed) % (jitter_us + 1);
        if (tick_us < start_us)
            continue;
        struct sb_lapse lapse = { (uint32_t)(used_us + tick_us - start_us - sampled_us), TICK_US };

        sampled_us += lapse.exact_us;
        verdict =
            sb_rhythm_add(&rhythm, TICK_US * UINT64_C(1000), tick_us * 1000, lapse) ?: verdict;
    }
    return verdict;
}

static void periodic_threads_get_their_verdicts(void **state)
{
    const struct {
        uint64_t period_us, busy_us, jitter_us;
        enum sb_verdict verdict;
    } cases[] = {
        { 1000, 600, 0, SB_IN_STEP },
        { 4000, 3700, 0, SB_IN_STEP },
        { 20000, 600, 0, SB_IN_STEP },
        /* The count of ticks agrees with the CPU time in these three. */
        { 8000, 4000, 0, SB_IN_STEP },
        { 5000, 3000, 0, SB_IN_STEP },
        { 10000, 6000, 0, SB_IN_STEP },
        { 5003, 3000, 0, SB_OUT_OF_STEP },
        { 7321, 3000, 0, SB_OUT_OF_STEP },
        { 1000, 600, 1000, SB_OUT_OF_STEP },
        { 4000, 2000, 3000, SB_OUT_OF_STEP },
        { 100000, 60000, 0, SB_OUT_OF_STEP },
    };

    (void)state;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (play(cases[i].period_us, cases[i].busy_us, cases[i].jitter_us) != cases[i].verdict)
            fail_msg("case %zu", i);
}

/* Of so many threads of one length, the ticks count `usual_us` for most and `rare_us` for each
 * tenth. */
static enum sb_verdict judge_alike(int count, double life_us, double usual_us, double rare_us)
{
    struct sb_rhythm_sums sums = { 0 };

    for (int i = 1; i <= count; i++) {
        double counted_us = i % 10 ? usual_us : rare_us;

        sums.exact_us += life_us;
        sums.counted_us += counted_us;
        sums.miscount_squares += (counted_us - life_us) * (counted_us - life_us);
    }
    return sb_rhythm_judge_totals(&sums, count, TICK_US * UINT64_C(1000));
}

static void brief_threads_are_judged_by_their_totals(void **state)
{
    (void)state;
    assert_int_equal(judge_alike(30, 2000, 0, 0), SB_IN_STEP);
    assert_int_equal(judge_alike(30, 2000, 4000, 4000), SB_IN_STEP);
    assert_int_equal(judge_alike(10, 34000, 40000, 40000), SB_IN_STEP);
    assert_int_equal(judge_alike(300, 30, 0, 0), SB_NO_VERDICT);
    assert_int_equal(judge_alike(6000, 400, 0, 4000), SB_OUT_OF_STEP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(periodic_threads_get_their_verdicts),
        cmocka_unit_test(brief_threads_are_judged_by_their_totals),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
