/* How metadata reaches builders: with each sample, for a period, and for a whole profile. */
#include "support.h"

typedef struct stackbeat_profiler_options options;

static options wall_profile_of(const struct target *target, uint32_t sample_count)
{
    return (options){ .thread = target->tid,
                      .clock = STACKBEAT_CLOCK_WALL,
                      .interval_ns = MS,
                      .sample_count = sample_count };
}

static void count_rounds(void *metadata)
{
    static int64_t round;

    stackbeat_metadata_set_number(metadata, STACKBEAT_NO_KEY, ++round);
}

static void label_and_park(void *target)
{
    stackbeat_label_set("role", "sleeper");
    stackbeat_work_begin();
    park(target);
}

static void what_is_set_before_a_sample_is_in_it(void **state)
{
    const struct stackbeat_metadata *round;
    struct kept *kept = kept_create();
    struct target target;

    (void)state;
    assert_ok(stackbeat_metadata_register("round", STACKBEAT_SCOPE_PROCESS, &round));
    assert_ok(stackbeat_label_set("role", "owner"));
    target_start(&target, label_and_park, NULL);
    options chosen = wall_profile_of(&target, 2);
    chosen.before_sample = count_rounds;
    chosen.context = (void *)round;
    finish_profiler(start_profiler(chosen, kept));
    assert_string_equal(kept->samples[0].items, " role=sleeper round=1 ");
    assert_string_equal(kept->samples[1].items, " role=sleeper round=2 ");
    assert_false(kept->samples[0].fields.continued_work);
    assert_true(kept->samples[1].fields.continued_work);
    assert_ok(stackbeat_metadata_remove(round, STACKBEAT_NO_KEY));
    assert_ok(stackbeat_label_set("role", NULL));
    target_end(&target);
}

static void continued_work_follows_the_tasks(void **state)
{
    struct kept *kept = kept_create();
    struct stackbeat_profiler *profiler = start_profiler((options){ .interval_ns = MS }, kept);
    const char *const tasks[] = { "first", "second", "third" };
    int continued = 0;

    (void)state;
    for (size_t i = 0; i < 3; i++) {
        assert_ok(stackbeat_work_begin());
        assert_ok(stackbeat_label_set("task", tasks[i]));
        burn_ms(40);
    }
    stop_profiler(profiler);
    assert_ok(stackbeat_label_set("task", NULL));
    for (int i = 1; i < kept->sample_count; i++) {
        bool same = strcmp(kept->samples[i].items, kept->samples[i - 1].items) == 0;

        assert_int_equal(kept->samples[i].fields.continued_work, same);
        continued += same;
    }
    assert_true(continued > 0);
}

static void requests_reach_the_profiles_that_they_concern(void **state)
{
    const struct stackbeat_item plain = { "plain", .number = 1 };
    const struct stackbeat_item keyed = { "keyed", "text", .key = -4, .has_key = true };
    struct kept *own = kept_create(), *other = kept_create();
    uint64_t too_early_ns = stackbeat_now_ns();
    struct target target;

    (void)state;
    target_start(&target, park, NULL);
    struct stackbeat_profiler *first = start_profiler((options){ .interval_ns = MS }, own);
    struct stackbeat_profiler *second = start_profiler(wall_profile_of(&target, 0), other);
    uint64_t start_ns = stackbeat_now_ns();

    usleep(100);
    assert_ok(
        stackbeat_item_apply_to_period(&plain, STACKBEAT_SCOPE_PROCESS, start_ns, start_ns + 5));
    assert_ok(
        stackbeat_item_apply_to_period(&keyed, STACKBEAT_SCOPE_THREAD, start_ns, start_ns + 7));
    assert_ok(
        stackbeat_item_apply_to_period(&plain, STACKBEAT_SCOPE_PROCESS, too_early_ns, start_ns));
    assert_ok(stackbeat_item_apply_to_profiles(&keyed, STACKBEAT_SCOPE_PROCESS));
    assert_ok(stackbeat_item_apply_to_profiles(&plain, STACKBEAT_SCOPE_THREAD));
    assert_ok(stackbeat_profiler_stop(first));
    assert_ok(stackbeat_profiler_stop(second));
    assert_ok(stackbeat_item_apply_to_profiles(&plain, STACKBEAT_SCOPE_PROCESS));
    finish_profiler(first);
    finish_profiler(second);
    assert_string_equal(own->requests, "all for 5 ns: plain=1 thread for 7 ns: keyed[-4]=text "
                                       "all: keyed[-4]=text thread: plain=1 ");
    assert_string_equal(other->requests, "all for 5 ns: plain=1 all: keyed[-4]=text ");
    target_end(&target);
}

static void bad_requests_are_refused(void **state)
{
    const struct stackbeat_item item = { .name = "a" }, nameless = { 0 };
    uint64_t now_ns = stackbeat_now_ns();

    (void)state;
    assert_int_equal(stackbeat_item_apply_to_period(&item, 0, now_ns, now_ns - 1), -EINVAL);
    assert_int_equal(stackbeat_item_apply_to_period(&item, 0, now_ns, now_ns + DAY), -EINVAL);
    assert_int_equal(stackbeat_item_apply_to_period(NULL, 0, 0, 1), -EINVAL);
    assert_int_equal(stackbeat_item_apply_to_profiles(&nameless, 0), -EINVAL);
    assert_int_equal(stackbeat_item_apply_to_profiles(&item, 9), -EINVAL);
    assert_ok(stackbeat_item_apply_to_profiles(&item, STACKBEAT_SCOPE_THREAD));
}

static void waiting_requests_are_bounded(void **state)
{
    const struct stackbeat_item item = { .name = "a" };
    struct stackbeat_profiler *profiler =
        start_profiler((options){ .interval_ns = MS, .initial_delay_ns = DAY }, NULL);
    int result = 0, count = 0;

    (void)state;
    while (result == 0 && count++ < 100000)
        result = stackbeat_item_apply_to_profiles(&item, STACKBEAT_SCOPE_PROCESS);
    assert_int_equal(result, -ENOBUFS);
    stop_profiler(profiler);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_set_before_a_sample_is_in_it),
        cmocka_unit_test(continued_work_follows_the_tasks),
        cmocka_unit_test(requests_reach_the_profiles_that_they_concern),
        cmocka_unit_test(bad_requests_are_refused),
        cmocka_unit_test(waiting_requests_are_bounded),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
