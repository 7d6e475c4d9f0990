#include "fleet/history.h"
#include "model/profile.h"

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

static struct sb_history *history;

/* Adds a slice of one sample, whose weight tells it from the others. */
static void add(uint64_t start_ns, uint64_t end_ns, int64_t weight)
{
    struct sb_profile *profile;
    struct sb_bytes pprof;

    assert_int_equal(sb_profile_create(&profile), 0);
    assert_int_equal(sb_profile_add_type(profile, "cpu", "nanoseconds"), 0);
    assert_int_equal(sb_profile_add_sample(profile, &(struct sb_sample){ 0 }, &weight), 0);
    assert_int_equal(sb_pprof_encode(profile, &pprof, NULL), 0);
    sb_history_add(history, start_ns, end_ns, &pprof);
    free(pprof.items);
    sb_profile_destroy(profile);
}

static int64_t take_weight(struct sb_profile *profile)
{
    int64_t weight = 0;

    for (size_t i = 0; i < profile->samples.count; i++)
        weight += sb_profile_weight(profile, i);
    sb_profile_destroy(profile);
    return weight;
}

static int set_up(void **state)
{
    (void)state;
    return sb_history_create(&history);
}

static int tear_down(void **state)
{
    (void)state;
    sb_history_destroy(history);
    return 0;
}

static void old_slices_are_forgotten(void **state)
{
    uint64_t start_ns = sb_now_ns() - 3 * SB_NS_PER_MS, step_ns = SB_NS_PER_MS;
    struct sb_profile *profile;

    (void)state;
    add(start_ns, start_ns + step_ns, 1);
    add(start_ns + step_ns, start_ns + 2 * step_ns, 10);
    add(start_ns + 2 * step_ns, start_ns + 2 * SB_HISTORY_SPAN_S * SB_NS_PER_S, 100);
    assert_int_equal(sb_history_recent(history, &profile), 0);
    assert_int_equal(take_weight(profile), 100);
}

struct capture {
    pthread_t thread;
    int result;
    struct sb_profile *profile;
};

static void *run_capture(void *context)
{
    struct capture *capture = context;

    capture->result = sb_history_capture(history, 60 * SB_NS_PER_S, -1, &capture->profile);
    return NULL;
}

/* Plays the recorder, with `gap_ns` missing between the two slices of the capture. */
static struct capture capture_with_gap(uint64_t gap_ns)
{
    struct capture capture = { 0 };
    uint64_t before_ns = sb_now_ns() - 1;

    assert_int_equal(pthread_create(&capture.thread, NULL, run_capture, &capture), 0);
    while (!sb_history_take_cut_request(history))
        usleep(100);
    assert_true(sb_history_is_capturing(history));
    uint64_t cut_ns = sb_now_ns();
    add(before_ns, cut_ns, 1);
    add(cut_ns, cut_ns + 100, 10);
    add(cut_ns + 100 + gap_ns, cut_ns + 200, 100);
    sb_history_close(history);
    pthread_join(capture.thread, NULL);
    return capture;
}

static void a_capture_gets_only_its_own_slices(void **state)
{
    struct capture capture = capture_with_gap(0);

    (void)state;
    assert_int_equal(capture.result, 0);
    assert_int_equal(take_weight(capture.profile), 110);
}

static void a_capture_with_a_hole_fails(void **state)
{
    (void)state;
    assert_int_equal(capture_with_gap(50).result, -ENODATA);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(old_slices_are_forgotten, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_capture_gets_only_its_own_slices, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_capture_with_a_hole_fails, set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
