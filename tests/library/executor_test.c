#include "support.h"

typedef struct stackbeat_profiler_options options;

/* A pool of one thread with room for one task, which is all that the library ever posts. */
static struct {
    struct target worker;
    void (*_Atomic task)(void *);
    void *argument;
    atomic_bool paused;
    int answer;
} pool;

static int post(void *context, void (*task)(void *), void *argument)
{
    (void)context;
    if (pool.answer == 0) {
        pool.argument = argument;
        pool.task = task;
    }
    return pool.answer;
}

static void run_tasks(void *unused)
{
    (void)unused;
    pool.worker.ready = pool.worker.spinning = true;
    while (!pool.worker.leaving) {
        void (*task)(void *) = pool.paused ? NULL : atomic_exchange(&pool.task, NULL);

        if (task)
            task(pool.argument);
        usleep(500);
    }
}

static void start_pool(int answer, bool paused)
{
    pool.answer = answer;
    pool.paused = paused;
    target_start(&pool.worker, run_tasks, NULL);
    stackbeat_executor_set(post, NULL);
}

static void end_pool(void)
{
    stackbeat_executor_set(NULL, NULL);
    target_end(&pool.worker);
}

static void number_round(void *metadata)
{
    stackbeat_metadata_set_number(metadata, STACKBEAT_NO_KEY, (int64_t)stackbeat_now_ns());
}

static void lag(void *unused)
{
    (void)unused;
    usleep(30000);
}

static void lagging_samples_arrive_in_order_with_their_own_metadata(void **state)
{
    const struct stackbeat_metadata *round;
    struct kept *kept = kept_create();
    struct target target;
    int on_pool = 0;

    (void)state;
    assert_ok(stackbeat_metadata_register("round", STACKBEAT_SCOPE_PROCESS, &round));
    number_round((void *)round);
    target_start(&target, keep_busy, NULL);
    struct stackbeat_profiler *profiler = start_profiler((options){ .thread = target.tid,
                                                                    .interval_ns = MS,
                                                                    .sample_count = 20,
                                                                    .before_sample = number_round,
                                                                    .before_walk = lag,
                                                                    .context = (void *)round },
                                                         kept);
    WAIT_UNTIL(kept->sample_count > 0);
    start_pool(0, false);
    finish_profiler(profiler);
    assert_int_equal(kept->sample_count, 20);
    assert_int_not_equal(kept->samples[0].delivered_on, pool.worker.tid);
    for (int i = 1; i < 20; i++) {
        const struct kept_sample *sample = &kept->samples[i];

        assert_true(sample->fields.time_ns > sample[-1].fields.time_ns);
        assert_in_range(strtoull(sample->items + strlen(" round="), NULL, 10), 1,
                        sample->fields.time_ns + MS);
        assert_true(sample->reaches_thread_main);
        on_pool += sample->delivered_on == pool.worker.tid;
    }
    assert_true(on_pool > 0);
    assert_ok(stackbeat_metadata_remove(round, STACKBEAT_NO_KEY));
    end_pool();
    target_end(&target);
}

NAMED void park_below_large_frame(void *target)
{
    volatile char frame[200 << 10];

    frame[0] = 0;
    park(target);
    frame[1] = frame[0];
}

static void samples_arrive_whatever_the_pool_does(void **state)
{
    const struct {
        int answer;
        bool paused, may_deliver;
    } pools[] = { { 0, false, true }, { -1, false, false }, { 0, true, false } };
    struct target target;

    (void)state;
    target_start(&target, park_below_large_frame, NULL);
    for (size_t i = 0; i < sizeof pools / sizeof *pools; i++) {
        struct kept *kept = kept_create();

        start_pool(pools[i].answer, pools[i].paused);
        finish_profiler(start_profiler((options){ .thread = target.tid,
                                                  .clock = STACKBEAT_CLOCK_WALL,
                                                  .interval_ns = MS,
                                                  .sample_count = 5 },
                                       kept));
        assert_int_equal(kept->sample_count, 5);
        assert_true(kept->samples[0].reaches_thread_main);
        assert_true(kept->samples[0].delivered_on != pool.worker.tid || pools[i].may_deliver);
        /* The task that was left waiting is harmless once its profile has gone. */
        pool.paused = false;
        WAIT_UNTIL(!pool.task);
        end_pool();
    }
    target_end(&target);
}

static void a_profiler_is_destroyed_with_walks_in_the_queue(void **state)
{
    struct kept *kept = kept_create();

    (void)state;
    start_pool(0, true);
    struct stackbeat_profiler *profiler = start_profiler((options){ .interval_ns = MS }, kept);
    burn_ms(50);
    stackbeat_profiler_destroy(profiler);
    assert_true(kept->sample_count > 0);
    assert_int_equal(kept->completions + kept->destructions, 2);
    end_pool();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lagging_samples_arrive_in_order_with_their_own_metadata),
        cmocka_unit_test(samples_arrive_whatever_the_pool_does),
        cmocka_unit_test(a_profiler_is_destroyed_with_walks_in_the_queue),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
