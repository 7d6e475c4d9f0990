#include "support.h"

/* What the client has seen. Each profile is a line of items. */
static struct {
    pthread_mutex_t lock;
    char lines[4096];
    struct stackbeat_profile_info infos[64];
    atomic_int count;
    atomic_bool disabled;
} seen = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void receive(void *context, const struct stackbeat_pprof *profile)
{
    (void)context;
    pthread_mutex_lock(&seen.lock);
    describe_items(profile->items, profile->item_count, seen.lines, sizeof seen.lines);
    seen.infos[seen.count % 64] = *profile->info;
    seen.count += profile->size_bytes > 0;
    pthread_mutex_unlock(&seen.lock);
}

static bool is_enabled(void *context, const char *thread_type)
{
    (void)context;
    return !seen.disabled && strcmp(thread_type, "unwanted") != 0;
}

static struct stackbeat_client fresh_client(uint64_t duration_ns, double duty)
{
    seen.count = 0;
    seen.lines[0] = '\0';
    return (struct stackbeat_client){
        .size = sizeof(struct stackbeat_client),
        .clock = STACKBEAT_CLOCK_WALL,
        .interval_ns = 2 * MS,
        .duration_ns = duration_ns,
        .duty = duty,
        .process_type = "server",
        .is_enabled = is_enabled,
        .receive = receive,
    };
}

static struct stackbeat_thread_profiler *start(const struct stackbeat_client *client,
                                               struct stackbeat_thread_profiler_options options)
{
    struct stackbeat_thread_profiler *profiler = NULL;

    options.size = sizeof options;
    options.client = client;
    assert_ok(stackbeat_thread_profiler_start(&options, &profiler));
    return profiler;
}

typedef struct stackbeat_thread_profiler_options options;

static void periodic_profiles_follow_the_start_up_one(void **state)
{
    const char *const expected = " trigger=startup process_type=server thread_type=main zone=3 "
                                 " trigger=periodic process_type=server thread_type=main zone=3 ";
    struct stackbeat_client client = fresh_client(20 * MS, 0.2);

    (void)state;
    client.items = &(struct stackbeat_item){ "zone", .number = 3 };
    client.item_count = 1;
    uint64_t start_ns = stackbeat_now_ns();
    struct stackbeat_thread_profiler *profiler = start(&client, (options){ 0 });
    WAIT_UNTIL(seen.count >= 4);
    stackbeat_thread_profiler_destroy(profiler);
    assert_memory_equal(seen.lines, expected, strlen(expected));
    for (uint64_t period = 0; period < 3; period++)
        assert_true(seen.infos[period + 1].start_ns >= start_ns + (20 + 100 * period) * MS);
    WAIT_UNTIL(!sampling_thread_exists());
}

static void at_full_duty_each_profile_begins_where_the_last_ended(void **state)
{
    struct stackbeat_client client = fresh_client(100 * MS, 1);
    struct stackbeat_thread_profiler *profiler =
        start(&client, (options){ .thread = STACKBEAT_ALL_THREADS });

    (void)state;
    WAIT_UNTIL(seen.count >= 4);
    stackbeat_thread_profiler_destroy(profiler);
    for (int i = 1; i < 4; i++)
        assert_int_equal(seen.infos[i].start_ns,
                         seen.infos[i - 1].start_ns + seen.infos[i - 1].duration_ns);
}

static void a_polled_profiler_waits_for_its_event_loop(void **state)
{
    struct stackbeat_client client = fresh_client(10 * MS, 0.5);
    struct stackbeat_thread_profiler *profiler = start(&client, (options){ .polled = 1 });
    uint64_t delay_ns;

    (void)state;
    WAIT_UNTIL(seen.count == 1 && !sampling_thread_exists());
    usleep(50000);
    assert_int_equal(seen.count, 1);
    while (seen.count < 3) {
        assert_ok(stackbeat_thread_profiler_poll(profiler, &delay_ns));
        assert_true(delay_ns <= 40 * MS);
        usleep((useconds_t)(delay_ns / 1000));
    }
    stackbeat_thread_profiler_destroy(profiler);
    assert_non_null(strstr(seen.lines, "trigger=periodic"));
}

static void the_client_can_refuse_a_type_or_a_profile(void **state)
{
    struct stackbeat_client client = fresh_client(10 * MS, 1);
    struct stackbeat_thread_profiler *unwanted =
        start(&client, (options){ .thread_type = "unwanted" });

    (void)state;
    seen.disabled = true;
    struct stackbeat_thread_profiler *wanted = start(&client, (options){ .thread_type = "io" });
    usleep(30000);
    assert_int_equal(seen.count, 0);
    seen.disabled = false;
    WAIT_UNTIL(seen.count > 1);
    stackbeat_thread_profiler_destroy(wanted);
    stackbeat_thread_profiler_destroy(unwanted);
    assert_null(strstr(seen.lines, "unwanted"));
    assert_null(strstr(seen.lines, "startup"));
}

static void profile_own_thread(void *argument)
{
    struct target *target = argument;
    const options own = { sizeof own, .client = target->argument };

    stackbeat_thread_profiler_start(&own, NULL);
    park(target);
}

static void a_child_thread_delivers_its_profile_as_it_ends(void **state)
{
    struct stackbeat_client client = fresh_client(0, 0);
    struct target target;

    (void)state;
    target_start(&target, profile_own_thread, &client);
    target_end(&target);
    assert_string_equal(seen.lines, " trigger=startup process_type=server thread_type=child ");
    assert_true(seen.infos[0].duration_ns < 30000 * MS);
}

static atomic_int made, destroyed;

static void count_destruction(void *context)
{
    (void)context;
    destroyed++;
}

static int make_unwinder(void *context, struct stackbeat_unwinder *out)
{
    (void)context;
    made++;
    out->destroy = count_destruction;
    return 0;
}

static void each_profile_gets_its_own_unwinder(void **state)
{
    struct stackbeat_client client = fresh_client(100 * MS, 1);
    struct stackbeat_thread_profiler *profiler = start(&client, (options){ 0 });

    (void)state;
    assert_ok(stackbeat_thread_profiler_set_unwinder_factory(profiler, make_unwinder, NULL));
    assert_true(made >= 1);
    WAIT_UNTIL(made >= 3);
    stackbeat_thread_profiler_destroy(profiler);
    assert_int_equal(destroyed, made);
}

static int use_kept(void *kept, const struct stackbeat_item *items, size_t item_count,
                    struct stackbeat_builder *out)
{
    describe_items(items, item_count, seen.lines, sizeof seen.lines);
    *out = ((struct kept *)kept)->builder;
    return 0;
}

static void work_and_rest(void *target)
{
    stackbeat_thread_profiler_set_active(((struct target *)target)->argument, true);
    stackbeat_thread_profiler_set_active(((struct target *)target)->argument, false);
    park(target);
}

static void stay_active(void *target)
{
    stackbeat_thread_profiler_set_active(((struct target *)target)->argument, true);
    park(target);
}

static bool has_thread(const struct kept *kept, const struct target *target)
{
    for (int i = 0; i < kept->sample_count; i++)
        if (kept->samples[i].fields.thread == target->tid)
            return true;
    return false;
}

static void a_pool_profile_covers_the_workers_that_are_active_in_it(void **state)
{
    struct stackbeat_client client = fresh_client(DAY, 1);
    struct target idle, active, gone, late;
    struct kept *kept = kept_create();
    uint64_t delay_ns;

    (void)state;
    client.receive = NULL;
    client.create_builder = use_kept;
    client.context = kept;
    struct stackbeat_thread_profiler *pool =
        start(&client, (options){ .thread = STACKBEAT_ADDED_THREADS, .polled = 1 });
    target_start(&idle, work_and_rest, pool);
    target_start(&active, stay_active, pool);
    target_start(&gone, stay_active, pool);
    target_end(&gone);
    assert_false(sampling_thread_exists());

    assert_ok(stackbeat_thread_profiler_poll(pool, &delay_ns));
    target_start(&late, work_and_rest, pool);
    WAIT_UNTIL(has_thread(kept, &active) && has_thread(kept, &late));
    target_end(&active);
    target_end(&late);
    stackbeat_thread_profiler_destroy(pool);
    assert_false(has_thread(kept, &idle));
    assert_int_equal(kept->completions, 1);
    assert_string_equal(seen.lines, " trigger=periodic process_type=server thread_type=pool ");
    target_end(&idle);
}

static void bad_use_is_refused(void **state)
{
    struct stackbeat_client client = fresh_client(DAY, 2);
    options chosen = { sizeof chosen, .client = &client };
    struct stackbeat_thread_profiler *profiler = NULL;
    uint64_t delay_ns;

    (void)state;
    assert_int_equal(stackbeat_thread_profiler_start(&chosen, &profiler), -EINVAL);
    assert_non_null(strstr(stackbeat_last_error(), "duty"));
    client = fresh_client(MS, 1);
    assert_int_equal(stackbeat_thread_profiler_start(&chosen, &profiler), -EINVAL);
    client = (struct stackbeat_client){ .size = sizeof client };
    assert_int_equal(stackbeat_thread_profiler_start(&chosen, &profiler), -EINVAL);
    assert_int_equal(stackbeat_thread_profiler_start(NULL, &profiler), -EINVAL);
    client = fresh_client(DAY, 1);
    chosen.polled = 1;
    assert_int_equal(stackbeat_thread_profiler_start(&chosen, NULL), -EINVAL);
    assert_null(profiler);
    assert_int_equal(seen.count, 0);

    profiler = start(&client, (options){ 0 });
    assert_int_equal(stackbeat_thread_profiler_poll(profiler, &delay_ns), -EINVAL);
    assert_int_equal(stackbeat_thread_profiler_set_active(profiler, true), -EINVAL);
    assert_int_equal(stackbeat_thread_profiler_set_active(NULL, true), -EINVAL);
    stackbeat_thread_profiler_destroy(profiler);
    stackbeat_thread_profiler_destroy(NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(periodic_profiles_follow_the_start_up_one),
        cmocka_unit_test(at_full_duty_each_profile_begins_where_the_last_ended),
        cmocka_unit_test(a_polled_profiler_waits_for_its_event_loop),
        cmocka_unit_test(the_client_can_refuse_a_type_or_a_profile),
        cmocka_unit_test(a_child_thread_delivers_its_profile_as_it_ends),
        cmocka_unit_test(each_profile_gets_its_own_unwinder),
        cmocka_unit_test(a_pool_profile_covers_the_workers_that_are_active_in_it),
        cmocka_unit_test(bad_use_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
