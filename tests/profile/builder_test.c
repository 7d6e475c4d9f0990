#include "support.h"

static struct modules modules;
static struct sb_builder *builder;
static struct sb_profile *profile;

static int set_up(void **state)
{
    (void)state;
    modules = open_modules();
    OK(sb_builder_create(SB_PROFILE_CPU, MS, 0, &builder));
    profile = sb_builder_profile(builder);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    sb_builder_destroy(builder);
    sb_module_cache_destroy(modules.cache);
    return 0;
}

static uint32_t stack_of(const struct sb_frame *frames, size_t count, enum sb_walk_end end)
{
    uint32_t stack;

    OK(sb_builder_intern_stack(builder, &(struct sb_walk){ frames, count, end }, &stack));
    return stack;
}

static uint32_t source_of(struct sb_sample_source source)
{
    uint32_t id;

    OK(sb_builder_intern_source(builder, &source, &id));
    return id;
}

static void assert_location_is(uint32_t id, const struct sb_frame *frame)
{
    const struct sb_location *location = &profile->locations.items[id];
    bool is_jit = frame->module ? frame->module == modules.items[2] : frame->name != NULL;
    char buffer[SB_FRAME_NAME_BYTES];

    assert_int_equal(location->address, frame->module || frame->name ? frame->address : 0);
    assert_int_equal(sb_profile_location_kind(profile, id),
                     is_jit ? SB_FRAME_JIT : SB_FRAME_NATIVE);
    assert_ptr_equal(profile->mappings.items[location->mapping].module,
                     is_jit ? NULL : frame->module);
    assert_int_equal(location->line_count, frame->name != NULL);
    if (frame->name)
        assert_int_equal(sb_profile_frame_name(profile, id, 0, buffer)[0], frame->name[0]);
}

/* Each walk keeps some of the previous one's callers, which the builder takes a short cut for. */
static void stacks_hold_their_frames(void **state)
{
    enum { DEPTH = 8 };
    struct sb_frame frames[DEPTH] = { 0 };
    unsigned seed = 1;

    (void)state;
    for (int round = 0; round < 20000; round++) {
        size_t first = (size_t)rand_r(&seed) % DEPTH;
        enum sb_walk_end end = rand_r(&seed) % 6 ? SB_WALK_COMPLETE : SB_WALK_BAD_RULES;
        uint32_t stack;

        for (int changed = rand_r(&seed) % (DEPTH + 1); changed-- > 0;)
            frames[changed] = random_frame(&modules, &seed);
        stack = stack_of(frames + first, DEPTH - first, end);
        assert_int_equal(stack_of(frames + first, DEPTH - first, end), stack);
        for (size_t i = first; i < DEPTH; i++, stack = profile->stacks.items[stack].caller)
            assert_location_is(profile->stacks.items[stack].location, &frames[i]);
        if (end != SB_WALK_COMPLETE) {
            uint32_t cause;

            OK(sb_profile_intern_named_location(profile, 0, 0, sb_walk_end_cause(end).frame_name,
                                                &cause));
            assert_int_equal(profile->stacks.items[stack].location, cause);
            stack = profile->stacks.items[stack].caller;
            assert_int_equal(
                sb_profile_location_kind(profile, profile->stacks.items[stack].location),
                SB_FRAME_TRUNCATED);
            stack = profile->stacks.items[stack].caller;
        }
        assert_int_equal(stack, 0);
    }
}

static void health_counts_samples(void **state)
{
    const struct sb_frame frame = { 0x1000, modules.items[0], NULL };
    struct sb_health health;

    (void)state;
    for (int i = 0; i < 4; i++)
        OK(sb_builder_add_sample(
            builder, stack_of(&frame, 1, i ? SB_WALK_COMPLETE : SB_WALK_STACK_CUT), 0, 0, 4 * MS));
    OK(sb_builder_add_unsampled(builder, SB_GAP_LOST, 0, 0, 9 * MS));
    OK(sb_profile_health(profile, &health));
    assert_int_equal(health.samples, 4);
    assert_int_equal(health.total_weight, 25 * MS);
    assert_int_equal(health.unsampled_weight, 9 * MS);
    assert_float_equal(health.complete_share, 0.75, 0);
    assert_float_equal(health.requested_hz, 1000, 0);
    assert_float_equal(health.real_hz, 250, 0);
}

static void a_label_has_one_value(void **state)
{
    const struct sb_label_value labels[] = { { "thread", "mine", 0 },
                                             { "a", "1", 0 },
                                             { "a", "2", 0 } };
    uint32_t set = source_of(
        (struct sb_sample_source){ .thread_name = "real", .labels = labels, .label_count = 3 });

    (void)state;
    assert_int_equal(profile->label_sets.items[set].count, 3);
    assert_string_equal(
        sb_profile_text(profile, sb_profile_find_label(profile, set, "thread")->text), "real");
    assert_string_equal(
        sb_profile_text(profile, sb_profile_find_label(profile, set, "user_thread")->text), "mine");
    assert_string_equal(sb_profile_text(profile, sb_profile_find_label(profile, set, "a")->text),
                        "2");
}

/* The second thread's samples arrive after all of the first's. */
static void a_period_is_labelled(void **state)
{
    (void)state;
    for (uint32_t tid = 1; tid <= 2; tid++)
        for (uint64_t time = 0; time < 100; time++)
            OK(sb_builder_add_sample(builder, 0, source_of((struct sb_sample_source){ .tid = tid }),
                                     time, MS));
    OK(sb_builder_label(builder, 0,
                        &(struct sb_item_request){
                            { "slow", "yes", true, STACKBEAT_NO_KEY, 0 }, 1, false, 80, 90 }));
    OK(sb_builder_label(builder, 0,
                        &(struct sb_item_request){
                            { "phase", "", false, STACKBEAT_NO_KEY, 3 }, 0, false, 50, 85 }));
    OK(sb_builder_finish(builder, 100));
    for (size_t i = 0; i < profile->samples.count; i++) {
        uint32_t set = profile->samples.items[i].label_set;

        assert_int_equal(sb_profile_find_label(profile, set, "slow") != NULL, i >= 80 && i < 90);
        assert_int_equal(sb_profile_find_label(profile, set, "phase") != NULL,
                         i % 100 >= 50 && i % 100 < 85);
    }
}

/* The first half of the time is in one stack, and the second half in another. */
static void record_for_long(size_t depth, size_t count, size_t most_kept)
{
    struct sb_frame *frames = calloc(depth, sizeof *frames);
    int64_t weights[2] = { 0 }, samples = 0;
    uint32_t stacks[2];

    for (size_t i = 0; i < depth; i++)
        frames[i] = (struct sb_frame){ 0x1000, modules.items[0], NULL };
    stacks[0] = stack_of(frames, depth - 1, SB_WALK_COMPLETE);
    stacks[1] = stack_of(frames, depth, SB_WALK_COMPLETE);
    for (size_t i = 0; i < count; i++) {
        OK(sb_builder_add_sample(builder, stacks[i >= count / 2], 0, i * MS, MS + 1));
        assert_true(profile->samples.count <= most_kept);
    }
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct sb_sample sample = profile->samples.items[i];
        int64_t past_middle_ns = sample.time_ns - (int64_t)(count / 2 * MS);

        assert_true(sample.stack == stacks[0] ? past_middle_ns < 0
                                              : past_middle_ns > -profile->time_resolution_ns);
        weights[sample.stack == stacks[1]] += sb_profile_weight(profile, i);
        samples += sb_profile_values(profile, i)[0];
    }
    assert_int_equal(samples, count);
    assert_int_equal(weights[0], count / 2 * (MS + 1));
    assert_int_equal(weights[1], count / 2 * (MS + 1));
    assert_in_range(profile->time_resolution_ns, 1, count * MS / 1000);
    assert_int_equal(profile->samples.items[profile->samples.count - 1].time_ns, (count - 1) * MS);
    free(frames);
}

static void a_long_recording_stays_bounded(void **state)
{
    (void)state;
    record_for_long(2, 1500000, 1 << 19);
}

static void deep_stacks_are_coarsened_sooner(void **state)
{
    (void)state;
    record_for_long(6400, 60000, 6000);
}

/* Long samples that end at uneven times, as those of sleeping threads do. */
static void a_coarsened_step_holds_only_its_own_time(void **state)
{
    enum { THREADS = 8, SAMPLES = 600000 };
    const struct sb_frame frame = { 0x1000, modules.items[0], NULL };
    uint32_t stack = stack_of(&frame, 1, SB_WALK_COMPLETE), sources[THREADS];
    uint64_t now_ns[THREADS] = { 0 };

    (void)state;
    for (uint32_t i = 0; i < THREADS; i++)
        sources[i] = source_of((struct sb_sample_source){ .tid = i + 1 });
    for (size_t i = 0; i < SAMPLES; i++) {
        uint64_t length_ns = (i / THREADS * 7919 % 900 + 1) * MS + 1;

        OK(sb_builder_add_sample(builder, stack, sources[i % THREADS],
                                 now_ns[i % THREADS] += length_ns, length_ns));
    }
    size_t steps = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        if (profile->samples.items[i].time_ns % profile->time_resolution_ns == 0) {
            assert_int_equal(sb_profile_weight(profile, i), profile->time_resolution_ns);
            steps++;
        }
    }
    assert_true(steps >= 100 * THREADS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(stacks_hold_their_frames, set_up, tear_down),
        cmocka_unit_test_setup_teardown(health_counts_samples, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_label_has_one_value, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_period_is_labelled, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_long_recording_stays_bounded, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_coarsened_step_holds_only_its_own_time, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(deep_stacks_are_coarsened_sooner, set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
