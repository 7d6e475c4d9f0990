/* What samples hold and weigh, on both clocks. */
#include "support.h"

#include <alloca.h>
#include <dlfcn.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>

typedef struct stackbeat_profiler_options options;

static const options all_on_cpu = { .thread = STACKBEAT_ALL_THREADS, .interval_ns = 4 * MS };

static uint64_t process_cpu_ns(void)
{
    return (uint64_t)(clock_ms(CLOCK_PROCESS_CPUTIME_ID) * 1e6);
}

static void assert_total_agrees(const struct kept *kept, uint64_t used_ns)
{
    assert_in_range(kept_weight(kept, "") + kept->unsampled_ns, used_ns * 85 / 100,
                    used_ns * 110 / 100);
}

NAMED void *late_work(void *unused)
{
    burn_ms(200);
    return unused;
}

NAMED void *brief_work(void *unused)
{
    burn_ms(0.5);
    return unused;
}

static void run_thread(void *(*function)(void *))
{
    pthread_t thread;

    assert_int_equal(pthread_create(&thread, NULL, function, NULL), 0);
    pthread_join(thread, NULL);
}

static void later_and_brief_threads_are_accounted_for(void **state)
{
    struct kept *kept = kept_create();
    uint64_t before_ns = process_cpu_ns();
    struct stackbeat_profiler *profiler = start_profiler(all_on_cpu, kept);

    (void)state;
    run_thread(late_work);
    for (int i = 0; i < 200; i++)
        run_thread(brief_work);
    struct stackbeat_statistics statistics = stop_profiler(profiler);
    assert_total_agrees(kept, process_cpu_ns() - before_ns);
    assert_in_range(kept_weight(kept, " late_work "), 130 * MS, 220 * MS);
    assert_true(kept_weight(kept, " brief_work ") + kept->unsampled_ns > 70 * MS);
    assert_int_equal(statistics.unsampled_ns, kept->unsampled_ns);
    assert_in_range(statistics.pause_max_ns, 1, statistics.pause_total_ns);
}

static void a_running_thread_gives_the_count_on_both_clocks(void **state)
{
    struct target target;

    (void)state;
    target_start(&target, keep_busy, NULL);
    for (uint32_t clock = 0; clock < 2; clock++) {
        struct kept *kept = kept_create();

        finish_profiler(start_profiler(
            (options){ .thread = target.tid, .clock = clock, .interval_ns = MS, .sample_count = 8 },
            kept));
        assert_int_equal(kept->sample_count, 8);
        for (int i = 0; i < 8; i++) {
            assert_non_null(strstr(kept->samples[i].stack, " keep_busy target_main "));
            assert_false(kept->samples[i].fields.blocked || kept->samples[i].fields.truncated);
            assert_int_equal(kept->samples[i].fields.thread, target.tid);
            assert_int_not_equal(kept->samples[i].recorded_serial, 0);
        }
    }
    target_end(&target);
}

NAMED void work_phase(void)
{
    burn_ms(2);
}

NAMED int sleep_phase(void)
{
    return poll(NULL, 0, 3);
}

/* The sampling thread inherits the one CPU, on which the work holds it up. */
static cpu_set_t keep_to_one_cpu(void)
{
    cpu_set_t before, one = { 0 };

    sched_getaffinity(0, sizeof before, &before);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    return before;
}

static void wall_time_is_shared_between_work_and_sleep(void **state)
{
    cpu_set_t cpus = keep_to_one_cpu();
    struct kept *kept = kept_create();
    struct stackbeat_profiler *profiler =
        start_profiler((options){ .clock = STACKBEAT_CLOCK_WALL, .interval_ns = MS }, kept);
    uint64_t start_ns = stackbeat_now_ns(), blocked_ns = 0;

    (void)state;
    for (int i = 0; i < 100; i++) {
        work_phase();
        assert_int_equal(sleep_phase(), 0);
    }
    uint64_t elapsed_ns = stackbeat_now_ns() - start_ns;
    stop_profiler(profiler);
    sched_setaffinity(0, sizeof cpus, &cpus);
    assert_total_agrees(kept, elapsed_ns);
    for (int i = 0; i < kept->sample_count; i++)
        blocked_ns += kept->samples[i].fields.blocked ? kept->samples[i].fields.weight_ns : 0;
    /* On a busy machine, the wait for a CPU counts as running and blurs the shares. */
    assert_in_range(blocked_ns, 120 * MS, elapsed_ns - 170 * MS);
    assert_true(kept_weight(kept, " sleep_phase ") > blocked_ns * 9 / 10);
    assert_true(kept_weight(kept, " work_phase ") > 60 * MS);
}

static void delay_last_round(void *rounds_left)
{
    if (--*(int *)rounds_left == 0)
        poll(NULL, 0, 20);
}

static void every_sleeper_gets_the_whole_time(void **state)
{
    enum { COUNT = 40, ROUNDS = 90 };
    int rounds_left = ROUNDS;
    struct kept *kept = kept_create();
    struct target targets[COUNT];

    (void)state;
    for (size_t i = 0; i < COUNT; i++)
        target_start(&targets[i], park, NULL);
    finish_profiler(start_profiler((options){ .thread = STACKBEAT_ALL_THREADS,
                                              .clock = STACKBEAT_CLOCK_WALL,
                                              .interval_ns = 2 * MS,
                                              .sample_count = ROUNDS,
                                              .before_sample = delay_last_round,
                                              .context = &rounds_left },
                                   kept));
    assert_true(kept->sample_count < ROUNDS * COUNT);
    assert_in_range(kept_weight(kept, " park "), kept->info.duration_ns * COUNT * 8 / 10,
                    kept->info.duration_ns * COUNT);
    for (size_t i = 0; i < COUNT; i++)
        target_end(&targets[i]);
}

NAMED void descend(struct target *target, int depth)
{
    volatile char *frame = alloca(1000 + (size_t)depth % 7);

    frame[0] = 0;
    if (depth > 0)
        descend(target, depth - 1);
    else
        ((void (*)(void *))target->argument)(target);
}

static void go_deep(void *target)
{
    descend(target, 2000);
}

static void deep_stacks_are_whole_and_their_memory_is_returned(void **state)
{
    void (*const leaves[])(void *) = { keep_busy, park };

    (void)state;
    for (uint32_t clock = 0; clock < 2; clock++) {
        struct kept *kept = kept_create();
        struct target target;

        target_start(&target, go_deep, leaves[clock]);
        struct stackbeat_profiler *idle =
            start_profiler((options){ .interval_ns = MS, .initial_delay_ns = DAY }, NULL);
        struct stackbeat_statistics statistics = finish_profiler(start_profiler(
            (options){ .thread = target.tid, .clock = clock, .interval_ns = MS, .sample_count = 3 },
            kept));
        assert_int_equal(statistics.samples_truncated, 0);
        assert_true(kept->samples[0].reaches_thread_main);
        assert_true(kept->samples[0].fields.frame_count > 2000);
        assert_true(statistics.stack_sizes[11] + statistics.stack_sizes[12] >= 1);

        target.leaving = true;
        long deep_kib = resident_kib();
        if (clock == STACKBEAT_CLOCK_CPU)
            WAIT_UNTIL(resident_kib() < deep_kib - 1500);
        stop_profiler(idle);
        target_end(&target);
    }
}

static void block_signals_and_spin(void *target)
{
    const uint64_t all = UINT64_MAX;

    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, sizeof all);
    keep_busy(target);
}

static void a_thread_that_blocks_the_signal_costs_counted_samples(void **state)
{
    struct target target;

    (void)state;
    target_start(&target, block_signals_and_spin, NULL);
    for (uint32_t clock = 0; clock < 2; clock++) {
        struct stackbeat_statistics statistics = finish_profiler(start_profiler(
            (options){ .thread = target.tid, .clock = clock, .interval_ns = MS, .sample_count = 1 },
            NULL));

        assert_int_equal(statistics.samples_taken, 0);
        assert_int_equal(statistics.samples_dropped, 1);
        assert_true(statistics.unsampled_ns >= 90 * MS);
    }
    target_end(&target);
}

static void threads_without_a_timer_show_as_unsampled(void **state)
{
    struct kept *kept = kept_create();
    struct rlimit limit;

    (void)state;
    getrlimit(RLIMIT_SIGPENDING, &limit);
    setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){ 0, limit.rlim_max });
    uint64_t before_ns = process_cpu_ns();
    struct stackbeat_profiler *profiler = start_profiler(all_on_cpu, kept);
    burn_ms(100);
    struct stackbeat_statistics statistics = stop_profiler(profiler);
    setrlimit(RLIMIT_SIGPENDING, &limit);
    assert_true(statistics.threads_refused >= 1);
    assert_int_equal(statistics.samples_taken, 0);
    assert_total_agrees(kept, process_cpu_ns() - before_ns);
}

static void burn_briefly(void *unused)
{
    (void)unused;
    burn_ms(1.5);
}

static void a_sample_never_names_the_library_that_took_its_place(void **state)
{
    struct kept *kept = kept_create();
    struct stackbeat_profiler *profiler = start_profiler((options){ .interval_ns = MS }, kept);
    int named = 0;

    (void)state;
    for (int i = 0; i < 100; i++) {
        plugin_function *call;

        stackbeat_label_set("plugin", i % 2 ? "b" : "a");
        void *plugin = plugin_open(i % 2 ? 'b' : 'a', &call);
        for (int round = 0; round < (i == 50 ? 100 : 1); round++)
            call(burn_briefly, NULL);
        dlclose(plugin);
    }
    stackbeat_label_set("plugin", NULL);
    stop_profiler(profiler);
    for (int i = 0; i < kept->sample_count; i++) {
        const struct kept_sample *sample = &kept->samples[i];

        assert_null(strstr(sample->modules, strstr(sample->items, "=a") ? "plugin_b" : "plugin_a"));
        named += strstr(sample->modules, "plugin_a") != NULL;
    }
    assert_true(named > 5);
}

struct unloading {
    struct target target;
    void *plugin;
    plugin_function *call;
};

static void park_in_plugin(void *target)
{
    ((struct unloading *)target)->call(park, target);
}

static void end_and_unload(void *context)
{
    struct unloading *unloading = context;

    if (!unloading->plugin)
        return;
    target_end(&unloading->target);
    dlclose(unloading->plugin);
    unloading->plugin = NULL;
}

static void a_stack_is_whole_after_its_thread_and_library_are_gone(void **state)
{
    struct kept *kept = kept_create();
    struct unloading unloading;

    (void)state;
    unloading.plugin = plugin_open('a', &unloading.call);
    target_start(&unloading.target, park_in_plugin, NULL);
    finish_profiler(start_profiler((options){ .thread = unloading.target.tid,
                                              .clock = STACKBEAT_CLOCK_WALL,
                                              .interval_ns = MS,
                                              .sample_count = 1,
                                              .before_walk = end_and_unload,
                                              .context = &unloading },
                                   kept));
    assert_null(unloading.plugin);
    assert_non_null(strstr(kept->samples[0].modules, "plugin_a"));
    assert_true(kept->samples[0].reaches_thread_main);
}

static void only_added_threads_are_sampled(void **state)
{
    struct kept *kept = kept_create();
    struct target first, second, left_out;
    struct stackbeat_profiler *profiler = create_profiler(
        (options){
            .thread = STACKBEAT_ADDED_THREADS, .clock = STACKBEAT_CLOCK_WALL, .interval_ns = MS },
        kept);

    (void)state;
    target_start(&first, park, NULL);
    target_start(&second, park, NULL);
    target_start(&left_out, park, NULL);
    assert_ok(stackbeat_profiler_add_thread(profiler, first.tid));
    assert_ok(stackbeat_profiler_start(profiler));
    WAIT_UNTIL(kept->sample_count > 0);
    assert_ok(stackbeat_profiler_add_thread(profiler, second.tid));
    assert_ok(stackbeat_profiler_add_thread(profiler, second.tid));
    assert_int_equal(stackbeat_profiler_add_thread(profiler, getppid()), -ESRCH);
    target_end(&first);
    WAIT_UNTIL(kept->samples[kept->sample_count - 1].fields.thread == second.tid);
    stop_profiler(profiler);
    for (int i = 0; i < kept->sample_count; i++)
        assert_true(kept->samples[i].fields.thread == first.tid ||
                    kept->samples[i].fields.thread == second.tid);
    target_end(&second);
    target_end(&left_out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(later_and_brief_threads_are_accounted_for),
        cmocka_unit_test(a_running_thread_gives_the_count_on_both_clocks),
        cmocka_unit_test(wall_time_is_shared_between_work_and_sleep),
        cmocka_unit_test(every_sleeper_gets_the_whole_time),
        cmocka_unit_test(deep_stacks_are_whole_and_their_memory_is_returned),
        cmocka_unit_test(a_thread_that_blocks_the_signal_costs_counted_samples),
        cmocka_unit_test(threads_without_a_timer_show_as_unsampled),
        cmocka_unit_test(a_sample_never_names_the_library_that_took_its_place),
        cmocka_unit_test(a_stack_is_whole_after_its_thread_and_library_are_gone),
        cmocka_unit_test(only_added_threads_are_sampled),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
