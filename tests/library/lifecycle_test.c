/* Starting, stopping, counting and timing, mostly on the wall clock with a parked thread. */
#include "support.h"

#include <signal.h>

typedef struct stackbeat_profiler_options options;

static struct target parked;

static options on_parked(uint64_t interval_ns, uint32_t sample_count)
{
    if (!parked.tid)
        target_start(&parked, park, NULL);
    return (options){ .thread = parked.tid,
                      .clock = STACKBEAT_CLOCK_WALL,
                      .interval_ns = interval_ns,
                      .sample_count = sample_count };
}

static bool handles_reserved_signal(void)
{
    char line[128];
    unsigned long long caught = 0;
    FILE *status = fopen("/proc/self/status", "r");

    while (fgets(line, sizeof line, status))
        if (strncmp(line, "SigCgt:", 7) == 0)
            caught = strtoull(line + 7, NULL, 16);
    fclose(status);
    return caught >> (33 - 1) & 1;
}

static void nothing_exists_before_the_first_start(void **state)
{
    bool handled = handles_reserved_signal();
    struct kept *kept = kept_create();

    (void)state;
    assert_ok(stackbeat_label_set("a", "b"));
    struct stackbeat_profiler *profiler = create_profiler((options){ .interval_ns = MS }, kept);
    assert_ok(stackbeat_profiler_stop(profiler));
    assert_int_equal(stackbeat_profiler_wait(profiler), -EINVAL);
    assert_false(sampling_thread_exists());
    assert_int_equal(handles_reserved_signal(), handled);
    stackbeat_profiler_destroy(profiler);
    assert_int_equal(kept->starts + kept->completions, 0);
    assert_int_equal(kept->destructions, 1);
}

static void the_thread_comes_and_goes_with_its_work(void **state)
{
    (void)state;
    for (int round = 0; round < 2; round++) {
        struct kept *kept = kept_create();
        struct stackbeat_profiler *profiler = start_profiler(on_parked(DAY, 2), kept);

        WAIT_UNTIL(kept->sample_count == 1);
        assert_true(sampling_thread_exists());
        assert_int_equal(stackbeat_profiler_start(profiler), -EALREADY);
        assert_ok(stackbeat_profiler_stop(profiler));
        WAIT_UNTIL(!sampling_thread_exists());
        stop_profiler(profiler);
        assert_int_equal(kept->sample_count, 1);
        assert_int_equal(kept->completions, 1);
        assert_int_equal(kept->destructions, 1);
    }
}

static void a_count_is_met_exactly(void **state)
{
    struct kept *kept = kept_create();
    uint64_t before_ns = stackbeat_now_ns();

    (void)state;
    assert_int_equal(finish_profiler(start_profiler(on_parked(MS, 3), kept)).samples_taken, 3);
    assert_int_equal(kept->sample_count, 3);
    assert_int_equal(kept->info.interval_ns, MS);
    assert_true(kept->info.duration_ns >= 3 * MS);
    for (int i = 0; i < 3; i++) {
        const struct kept_sample *sample = &kept->samples[i];

        assert_in_range(sample->fields.time_ns, before_ns, stackbeat_now_ns());
        assert_int_equal(sample->recorded_serial, kept->samples[0].recorded_serial + (uint64_t)i);
        assert_true(sample->fields.blocked && sample->all_have_modules);
        assert_false(sample->fields.truncated);
        assert_non_null(strstr(sample->stack, " park target_main "));
    }
}

static void a_stop_during_the_delay_gives_an_empty_profile(void **state)
{
    struct kept *delayed = kept_create(), *prompt = kept_create();
    options later = on_parked(MS, 1);

    (void)state;
    later.initial_delay_ns = DAY;
    struct stackbeat_profiler *profiler = start_profiler(later, delayed);
    finish_profiler(start_profiler(on_parked(MS, 1), prompt));
    assert_int_equal(prompt->sample_count, 1);
    assert_int_equal(delayed->completions, 0);
    stop_profiler(profiler);
    assert_int_equal(delayed->completions, 1);
    assert_int_equal(delayed->sample_count, 0);
    assert_int_equal(delayed->info.duration_ns, 0);
}

static void samples_keep_to_the_grid_after_the_delay(void **state)
{
    struct kept *kept = kept_create();
    options chosen = on_parked(5 * MS, 0);
    uint64_t before_ns = stackbeat_now_ns(), covered_ns = 0, phases = 0;

    (void)state;
    chosen.initial_delay_ns = 20 * MS;
    chosen.duration_ns = 400 * MS;
    finish_profiler(start_profiler(chosen, kept));
    assert_true(kept->info.start_ns >= before_ns + 20 * MS);
    assert_int_equal(kept->info.duration_ns, 400 * MS);
    for (int i = 0; i < kept->sample_count; i++) {
        const struct stackbeat_sample *sample = &kept->samples[i].fields;
        uint64_t since_ns = sample->time_ns - kept->info.start_ns;

        assert_int_equal(sample->weight_ns % (5 * MS), 0);
        covered_ns += sample->weight_ns;
        assert_true(since_ns >= covered_ns - 5 * MS);
        phases |= 1U << (since_ns / MS % 5);
    }
    assert_in_range(covered_ns, 300 * MS, 400 * MS);
    assert_true(__builtin_popcountl(phases) >= 4);
}

static void many_profilers_run_at_once(void **state)
{
    struct kept *nine = kept_create(), *eight = kept_create(), *stopped = kept_create();
    struct stackbeat_profiler *first = start_profiler(on_parked(4 * MS, 9), nine);
    struct stackbeat_profiler *second = start_profiler(on_parked(3 * MS, 8), eight);
    struct stackbeat_profiler *third = start_profiler(on_parked(MS, 0), stopped);

    (void)state;
    WAIT_UNTIL(stopped->sample_count > 0);
    stop_profiler(third);
    int count = stopped->sample_count;
    finish_profiler(first);
    finish_profiler(second);
    assert_int_equal(nine->sample_count, 9);
    assert_int_equal(eight->sample_count, 8);
    assert_int_equal(stopped->sample_count, count);
}

static atomic_int completions;

static int count_completion(void *context, const struct stackbeat_profile_info *info)
{
    (void)context, (void)info;
    completions++;
    return 0;
}

static void *churn(void *unused)
{
    const struct stackbeat_builder builder = { sizeof builder,
                                               .profile_completed = count_completion };

    for (uint32_t i = 0; i < 100; i++) {
        const options chosen = { .thread = i % 2 ? STACKBEAT_ALL_THREADS : STACKBEAT_THIS_THREAD,
                                 .clock = i / 2 % 2,
                                 .interval_ns = MS / 10,
                                 .builder = &builder };
        struct stackbeat_profiler *profiler = start_profiler(chosen, NULL);
        void *volatile block = malloc(100000);

        usleep(i % 5 * 100);
        free(block);
        stackbeat_profiler_destroy(profiler);
    }
    return unused;
}

static void threads_start_and_destroy_profilers_at_any_moment(void **state)
{
    pthread_t threads[4];

    (void)state;
    for (size_t i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, churn, NULL);
    for (size_t i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(completions, 400);
}

static struct stackbeat_profiler *_Atomic doomed;
static atomic_int wait_result;

static void destroy_doomed(void *unused)
{
    struct stackbeat_profiler *profiler = atomic_exchange(&doomed, NULL);

    (void)unused;
    if (profiler) {
        wait_result = stackbeat_profiler_wait(profiler);
        stackbeat_profiler_destroy(profiler);
    }
}

static void a_callback_can_destroy_but_not_wait(void **state)
{
    struct kept *kept = kept_create();
    options chosen = on_parked(MS, 0);

    (void)state;
    chosen.before_sample = destroy_doomed;
    doomed = start_profiler(chosen, kept);
    WAIT_UNTIL(kept->destructions == 1);
    assert_int_equal(wait_result, -EDEADLK);
}

static int fail_to_complete(void *context, const struct stackbeat_profile_info *info)
{
    (void)context, (void)info;
    return -ENOSPC;
}

static void the_builder_gives_the_result(void **state)
{
    const struct stackbeat_builder builder = { sizeof builder,
                                               .profile_completed = fail_to_complete };
    options chosen = on_parked(MS, 1);

    (void)state;
    chosen.builder = &builder;
    struct stackbeat_profiler *profiler = start_profiler(chosen, NULL);
    assert_int_equal(stackbeat_profiler_wait(profiler), -ENOSPC);
    assert_non_null(strstr(stackbeat_last_error(), "builder"));
    stackbeat_profiler_destroy(profiler);
}

static void bad_options_are_refused(void **state)
{
    const struct stackbeat_builder builder = { .size = sizeof builder }, unsized = { 0 };
    const options good = { sizeof good, .interval_ns = MS, .builder = &builder };
    struct stackbeat_profiler *profiler = NULL;
    struct {
        options known;
        uint64_t later;
    } newer = { good, 1 };
    options bad[] = { good, good, good, good, good, good, good };

    (void)state;
    bad[0].size = 0;
    bad[1].interval_ns = 0;
    bad[2].clock = 2;
    bad[3].builder = NULL;
    bad[4].builder = &unsized;
    bad[5].thread = -3;
    bad[6].initial_delay_ns = UINT64_MAX;
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_int_equal(stackbeat_profiler_create(&bad[i], &profiler), -EINVAL);
    assert_int_equal(stackbeat_profiler_create(NULL, &profiler), -EINVAL);
    assert_int_equal(stackbeat_profiler_create(&good, NULL), -EINVAL);
    assert_int_equal(stackbeat_profiler_start(NULL), -EINVAL);
    assert_int_equal(stackbeat_profiler_stop(NULL), -EINVAL);
    assert_int_equal(stackbeat_profiler_wait(NULL), -EINVAL);
    stackbeat_profiler_destroy(NULL);

    newer.known.size = sizeof newer;
    assert_int_equal(stackbeat_profiler_create(&newer.known, &profiler), -E2BIG);
    assert_null(profiler);
    newer.later = 0;
    assert_ok(stackbeat_profiler_create(&newer.known, &profiler));
    assert_int_equal(stackbeat_profiler_add_thread(profiler, 0), -EINVAL);
    stackbeat_profiler_destroy(profiler);
}

static bool has_ended(int32_t thread)
{
    return tgkill(getpid(), thread, 0) < 0;
}

static void a_dead_thread_is_refused(void **state)
{
    const struct stackbeat_builder builder = { .size = sizeof builder };
    struct stackbeat_profiler *other = NULL;
    struct target target;

    (void)state;
    target_start(&target, park, NULL);
    options chosen = { sizeof chosen, target.tid, .interval_ns = MS, .builder = &builder };
    struct stackbeat_profiler *profiler = create_profiler(chosen, NULL);
    target_end(&target);
    WAIT_UNTIL(has_ended(target.tid));
    assert_int_equal(stackbeat_profiler_start(profiler), -ESRCH);
    assert_int_equal(stackbeat_profiler_create(&chosen, &other), -ESRCH);
    chosen.thread = getppid();
    assert_int_equal(stackbeat_profiler_create(&chosen, &other), -ESRCH);
    stackbeat_profiler_destroy(profiler);
}

static void a_thread_that_ends_costs_a_counted_sample(void **state)
{
    (void)state;
    for (uint32_t clock = 0; clock < 2; clock++) {
        struct kept *kept = kept_create();
        struct target target;

        target_start(&target, park, NULL);
        struct stackbeat_profiler *profiler = start_profiler(
            (options){ .thread = target.tid, .clock = clock, .interval_ns = MS }, kept);
        WAIT_UNTIL(kept->starts == 1);
        target_end(&target);
        assert_true(finish_profiler(profiler).samples_dropped >= 1);
        assert_int_equal(kept->samples[kept->sample_count - 1].fields.frame_count, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_exists_before_the_first_start),
        cmocka_unit_test(the_thread_comes_and_goes_with_its_work),
        cmocka_unit_test(a_count_is_met_exactly),
        cmocka_unit_test(a_stop_during_the_delay_gives_an_empty_profile),
        cmocka_unit_test(samples_keep_to_the_grid_after_the_delay),
        cmocka_unit_test(many_profilers_run_at_once),
        cmocka_unit_test(threads_start_and_destroy_profilers_at_any_moment),
        cmocka_unit_test(a_callback_can_destroy_but_not_wait),
        cmocka_unit_test(the_builder_gives_the_result),
        cmocka_unit_test(bad_options_are_refused),
        cmocka_unit_test(a_dead_thread_is_refused),
        cmocka_unit_test(a_thread_that_ends_costs_a_counted_sample),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
