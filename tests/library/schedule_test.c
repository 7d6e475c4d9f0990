#include "base/schedule.h"
#include "support.h"

#include <math.h>

#define S (1000 * MS)

static void windows_fall_within_their_periods(void **state)
{
    struct sb_schedule schedule;

    (void)state;
    assert_ok(sb_schedule_init(&schedule, 30 * S, 0.01, 7 * S));
    assert_int_equal(sb_schedule_next(&schedule, 7 * S, 0), 7 * S);
    assert_int_equal(sb_schedule_next(&schedule, 7 * S, 1), 7 * S + 5970 * S);
    assert_int_equal(sb_schedule_next(&schedule, 7 * S, 0.25), 7 * S + 6742500 * MS);
}

static void a_missed_period_starts_now(void **state)
{
    struct sb_schedule schedule;

    (void)state;
    assert_ok(sb_schedule_init(&schedule, 30 * S, 0.01, 0));
    sb_schedule_next(&schedule, 0, 0);
    assert_int_equal(sb_schedule_next(&schedule, 3001 * S, 0.5), (3001 + 1485) * S);
}

static void full_duty_leaves_no_gap(void **state)
{
    struct sb_schedule schedule;

    (void)state;
    assert_ok(sb_schedule_init(&schedule, S, 1, S));
    for (uint64_t i = 1; i < 5; i++)
        assert_int_equal(sb_schedule_next(&schedule, (i - 1) * S + MS, sb_schedule_draw()), i * S);
}

static void bad_schedules_are_refused(void **state)
{
    const double duties[] = { 0, -1, 1.01, NAN, 1e-12 };
    struct sb_schedule schedule;

    (void)state;
    assert_int_equal(sb_schedule_init(&schedule, 0, 0.5, 0), -EINVAL);
    for (size_t i = 0; i < sizeof duties / sizeof *duties; i++)
        assert_int_equal(sb_schedule_init(&schedule, S, duties[i], 0), -EINVAL);
}

static void draws_are_spread_evenly(void **state)
{
    int counts[4] = { 0 };

    (void)state;
    for (int i = 0; i < 4000; i++)
        counts[(int)(sb_schedule_draw() * 4)]++;
    for (int i = 0; i < 4; i++)
        assert_in_range(counts[i], 700, 1300);
}

static void the_grid_skips_what_it_missed(void **state)
{
    const struct {
        int late_tenths;
        uint64_t intervals;
    } cases[] = { { 0, 1 },  { -4, 1 },  { 4, 1 },    { 6, 2 },   { 10, 2 },
                  { 14, 2 }, { 96, 11 }, { 100, 11 }, { 104, 11 } };

    (void)state;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_int_equal(sb_grid_next(S, 10 * MS, S + (uint64_t)cases[i].late_tenths * MS),
                         S + cases[i].intervals * 10 * MS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(windows_fall_within_their_periods),
        cmocka_unit_test(a_missed_period_starts_now),
        cmocka_unit_test(full_duty_leaves_no_gap),
        cmocka_unit_test(bad_schedules_are_refused),
        cmocka_unit_test(draws_are_spread_evenly),
        cmocka_unit_test(the_grid_skips_what_it_missed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
