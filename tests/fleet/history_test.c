#include "fleet/history.h"
#include "fleet/sum.h"
#include "model/time_range.h"
#include "report/formats/html.h"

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
    assert_int_equal(sb_profile_add_type(profile, "space", "bytes"), 0);
    profile->weight_type = 0;
    assert_int_equal(
        sb_profile_add_sample(profile, &(struct sb_sample){ 0 }, (int64_t[]){ weight, 2 * weight }),
        0);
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

static void recent_slices_are_live_and_keep_every_type(void **state)
{
    uint64_t now_ns = sb_now_ns();
    struct sb_profile *profile;

    (void)state;
    add(now_ns - 2, now_ns - 1, 1);
    add(now_ns - 1, now_ns + 60 * SB_NS_PER_S, 10);
    assert_int_equal(sb_history_recent(history, &profile), 0);
    assert_int_equal(profile->comments.count, 1);
    assert_string_equal(sb_profile_text(profile, profile->comments.items[0]), SB_COMMENT_LIVE);
    assert_int_equal(profile->weight_type, 0);
    profile->weight_type = 1;
    assert_int_equal(take_weight(profile), 22);
}

enum { THREADS = 31, SLICES = 30, BYTES_PER_SAMPLE = 7 };
static const int64_t slice_ns = 10 * SB_NS_PER_S + 1234567;

/* Each thread is a stack, and its samples fill the slice. The last threads sleep the longest. */
static struct sb_profile *wall_slice(int64_t start_ns, unsigned *seed)
{
    struct sb_profile *slice;

    assert_int_equal(sb_profile_create(&slice), 0);
    assert_int_equal(sb_profile_add_type(slice, "space", "bytes"), 0);
    assert_int_equal(sb_profile_add_type(slice, "wall", "nanoseconds"), 0);
    slice->start_unix_ns = 1 + start_ns;
    slice->duration_ns = slice_ns;
    for (int thread = 0; thread < THREADS; thread++) {
        struct sb_sample sample = { 0 };
        uint32_t location;

        assert_int_equal(sb_profile_intern_named_location(slice, 0, thread, "f", &location), 0);
        assert_int_equal(sb_profile_intern_stack(slice, 0, location, &sample.stack), 0);
        while (sample.time_ns < slice_ns) {
            int64_t length_ns = (int64_t)(1 + rand_r(seed) % 3000) * 1009 << thread / 2;
            int64_t values[] = { BYTES_PER_SAMPLE, SB_MIN(length_ns, slice_ns - sample.time_ns) };

            sample.time_ns += values[1];
            assert_int_equal(sb_profile_add_sample(slice, &sample, values), 0);
        }
    }
    return slice;
}

static void assert_each_thread_fills(const struct sb_profile *profile, struct sb_time_range range)
{
    double weights[1 + THREADS] = { 0 };

    for (size_t i = 0; i < profile->samples.count; i++) {
        struct sb_time_range span = sb_sample_span(profile, i);
        int64_t within_ns = SB_MIN(span.to_ns, range.to_ns) - SB_MAX(span.from_ns, range.from_ns);

        if (within_ns > 0)
            weights[profile->samples.items[i].stack] += (double)sb_profile_weight(profile, i) *
                                                        (double)within_ns /
                                                        (double)(span.to_ns - span.from_ns);
    }
    for (int stack = 1; stack <= THREADS; stack++)
        assert_in_range(weights[stack], range.to_ns - range.from_ns - 1000,
                        range.to_ns - range.from_ns + 1000);
}

static void a_coarsened_sum_has_a_second_in_each_second_of_a_thread(void **state)
{
    const int64_t second_ns = SB_NS_PER_S;
    struct sb_sum sum = { 0 };
    int64_t bytes = 0;
    unsigned seed = 1;

    (void)state;
    for (int64_t start_ns = 0; start_ns < SLICES * slice_ns; start_ns += slice_ns) {
        struct sb_profile *slice = wall_slice(start_ns, &seed);

        bytes += BYTES_PER_SAMPLE * (int64_t)slice->samples.count;
        assert_int_equal(sb_sum_add(&sum, slice, start_ns), 0);
        sb_profile_destroy(slice);
    }
    assert_in_range(sum.profile->time_resolution_ns, second_ns, 5 * second_ns);
    assert_in_range(sum.profile->samples.count, 1, 100 * 1000);
    /* The last step is only part full. */
    for (int64_t from_ns = 0; from_ns < (SLICES * 10 - 6) * second_ns; from_ns += 7 * second_ns)
        assert_each_thread_fills(sum.profile,
                                 (struct sb_time_range){ from_ns, from_ns + second_ns });
    sum.profile->weight_type = 0;
    assert_int_equal(take_weight(sum.profile), bytes);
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
        cmocka_unit_test_setup_teardown(recent_slices_are_live_and_keep_every_type, set_up,
                                        tear_down),
        cmocka_unit_test(a_coarsened_sum_has_a_second_in_each_second_of_a_thread),
        cmocka_unit_test_setup_teardown(a_capture_gets_only_its_own_slices, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_capture_with_a_hole_fails, set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
