#include "programs/generated_code.h"
#include "support.h"

typedef struct stackbeat_profiler_options options;

/* An unwinder that accepts every frame, steps to address 23 if told to, and answers as told. */
struct script {
    enum stackbeat_unwind_result answer;
    bool steps;
    atomic_int initializations, tries, destructions;
    int32_t captured_thread;
};

static void initialize(void *context, struct stackbeat_module_cache *modules)
{
    struct stackbeat_mapping mapping;

    ((struct script *)context)->initializations +=
        stackbeat_module_cache_find(modules, (uintptr_t)park, &mapping) == 0;
}

__attribute__((no_sanitize("thread"))) static size_t capture(void *context, int32_t thread,
                                                             void *buffer, size_t room)
{
    (void)context, (void)room;
    *(int32_t *)buffer = thread;
    return sizeof thread;
}

static bool accept_all(void *context, struct stackbeat_walk *walk,
                       const struct stackbeat_frame *last)
{
    (void)context, (void)walk, (void)last;
    return true;
}

static enum stackbeat_unwind_result follow_script(void *context, struct stackbeat_walk *walk)
{
    struct script *script = context;
    const void *captured;
    uint64_t sp;

    script->tries++;
    if (stackbeat_walk_captured(walk, &captured) == sizeof script->captured_thread)
        script->captured_thread = *(const int32_t *)captured;
    if (script->steps && stackbeat_walk_register(walk, STACKBEAT_REGISTER_SP, &sp) &&
        stackbeat_walk_step(walk, 23, sp + 16, 0))
        stackbeat_walk_name_frame(walk, 1, "scripted");
    return script->answer;
}

static void destroy(void *context)
{
    ((struct script *)context)->destructions++;
}

static int add_script(struct stackbeat_profiler *profiler, struct script *script, int32_t priority)
{
    const struct stackbeat_unwinder unwinder = {
        sizeof unwinder,
        priority,
        script,
        initialize,
        capture,
        .can_unwind = accept_all,
        .try_unwind = follow_script,
        .destroy = destroy,
    };

    return stackbeat_profiler_add_unwinder(profiler, &unwinder);
}

static options one_sample_of(const struct target *target)
{
    return (options){
        .thread = target->tid, .clock = STACKBEAT_CLOCK_WALL, .interval_ns = MS, .sample_count = 1
    };
}

static void each_answer_ends_the_walk_in_its_way(void **state)
{
    struct {
        struct script script;
        size_t frame_count;
        bool truncated;
    } cases[] = {
        { { STACKBEAT_UNWIND_COMPLETED, .steps = true }, 2, false },
        { { STACKBEAT_UNWIND_ABORTED, .steps = true }, 2, true },
        { { STACKBEAT_UNWIND_UNRECOGNISED, .steps = false }, 1, true },
    };
    struct target target;

    (void)state;
    target_start(&target, park, NULL);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct kept *kept = kept_create();
        struct script *script = &cases[i].script;
        struct stackbeat_profiler *profiler = create_profiler(one_sample_of(&target), kept);

        assert_ok(add_script(profiler, script, 0));
        assert_ok(stackbeat_profiler_start(profiler));
        assert_int_equal(finish_profiler(profiler).samples_truncated, cases[i].truncated);
        assert_int_equal(kept->samples[0].fields.frame_count, cases[i].frame_count);
        assert_int_equal(strstr(kept->samples[0].stack, "scripted") != NULL, script->steps);
        assert_int_equal(script->captured_thread, target.tid);
        assert_int_equal(script->initializations, 1);
        assert_int_equal(script->destructions, 1);
    }
    target_end(&target);
}

static void the_highest_priority_goes_first_and_then_the_newest(void **state)
{
    struct script scripts[STACKBEAT_MAX_UNWINDERS + 1] = { 0 };
    struct target target;

    (void)state;
    target_start(&target, park, NULL);
    struct stackbeat_profiler *profiler = create_profiler(one_sample_of(&target), NULL);
    for (size_t i = 0; i < STACKBEAT_MAX_UNWINDERS; i++)
        assert_ok(add_script(profiler, &scripts[i], i < 2 ? 5 : 0));
    assert_int_equal(add_script(profiler, &scripts[STACKBEAT_MAX_UNWINDERS], 9), -ENOSPC);
    assert_ok(stackbeat_profiler_start(profiler));
    finish_profiler(profiler);
    for (size_t i = 0; i <= STACKBEAT_MAX_UNWINDERS; i++) {
        assert_int_equal(scripts[i].tries, i == 1);
        assert_int_equal(scripts[i].destructions, i < STACKBEAT_MAX_UNWINDERS);
    }
    target_end(&target);
}

static void an_unwinder_joins_a_running_profile_but_not_a_stopped_one(void **state)
{
    void (*const bodies[])(void *) = { keep_busy, park };

    (void)state;
    for (uint32_t clock = 0; clock < 2; clock++) {
        struct script during = { STACKBEAT_UNWIND_ABORTED, .steps = true }, after = { 0 };
        struct kept *kept = kept_create();
        struct target target;

        target_start(&target, bodies[clock], NULL);
        struct stackbeat_profiler *profiler = start_profiler(
            (options){ .thread = target.tid, .clock = clock, .interval_ns = MS }, kept);
        WAIT_UNTIL(kept->sample_count > 0);
        assert_ok(add_script(profiler, &during, 0));
        WAIT_UNTIL(kept_weight(kept, "scripted") > 0);
        assert_ok(stackbeat_profiler_stop(profiler));
        assert_ok(add_script(profiler, &after, 1));
        finish_profiler(profiler);
        assert_true(kept->samples[0].reaches_thread_main);
        assert_int_equal(during.captured_thread, target.tid);
        assert_int_equal(after.initializations + after.tries, 0);
        assert_int_equal(after.destructions, 1);
        target_end(&target);
    }
}

NAMED __attribute__((no_sanitize("undefined"))) void call_generated(void *target)
{
    ((void (*)(void *, void (*)(void *)))((struct target *)target)->argument)(target, keep_busy);
}

static void declare_generated(void *code, struct stackbeat_module_cache *modules)
{
    const struct stackbeat_module_options module = {
        sizeof module,    .non_native = 1, .start = (uintptr_t)code, .size_bytes = sizeof generated,
        .name = "engine",
    };

    stackbeat_module_cache_add(modules, &module, NULL);
}

static bool is_generated(void *code, struct stackbeat_walk *walk,
                         const struct stackbeat_frame *last)
{
    (void)code, (void)walk;
    return last->module && !stackbeat_module_is_native(last->module);
}

static enum stackbeat_unwind_result leave_generated(void *code, struct stackbeat_walk *walk)
{
    uint64_t fp, record[2];

    (void)code;
    stackbeat_walk_name_frame(walk, stackbeat_walk_frame_count(walk) - 1, "compiled");
    return stackbeat_walk_register(walk, STACKBEAT_REGISTER_FP, &fp) &&
                   stackbeat_walk_read(walk, fp, sizeof record, record) &&
                   stackbeat_walk_step(walk, record[1], fp + sizeof record, record[0])
               ? STACKBEAT_UNWIND_UNRECOGNISED
               : STACKBEAT_UNWIND_ABORTED;
}

static void insert_above_keep_busy(void *code, struct stackbeat_walk *walk)
{
    (void)code;
    for (size_t i = stackbeat_walk_frame_count(walk); i-- > 0;)
        if (stackbeat_walk_function(walk, i) == (uintptr_t)keep_busy)
            stackbeat_walk_insert_frame(walk, i, "inserted");
}

static void generated_frames_appear_between_native_ones(void **state)
{
    void *code = generate_code();
    const struct stackbeat_unwinder unwinder = {
        sizeof unwinder,
        .context = code,
        .initialize = declare_generated,
        .can_unwind = is_generated,
        .try_unwind = leave_generated,
        .end_walk = insert_above_keep_busy,
    };
    struct kept *kept = kept_create();
    struct target target;

    (void)state;
    target_start(&target, call_generated, code);
    struct stackbeat_profiler *profiler = create_profiler(one_sample_of(&target), kept);
    assert_ok(stackbeat_profiler_add_unwinder(profiler, &unwinder));
    assert_ok(stackbeat_profiler_start(profiler));
    finish_profiler(profiler);
    assert_non_null(
        strstr(kept->samples[0].stack, " inserted keep_busy compiled call_generated target_main "));
    assert_false(kept->samples[0].fields.truncated);
    target_end(&target);
}

static void half_an_unwinder_is_refused(void **state)
{
    const struct stackbeat_unwinder half = { sizeof half, .can_unwind = accept_all };
    struct stackbeat_profiler *profiler = create_profiler((options){ .interval_ns = MS }, NULL);

    (void)state;
    assert_int_equal(stackbeat_profiler_add_unwinder(profiler, &half), -EINVAL);
    assert_int_equal(stackbeat_profiler_add_unwinder(profiler, NULL), -EINVAL);
    assert_int_equal(stackbeat_profiler_add_unwinder(NULL, &half), -EINVAL);
    assert_false(stackbeat_walk_step(NULL, 1, 2, 3) || stackbeat_walk_insert_frame(NULL, 0, "a"));
    stackbeat_profiler_destroy(profiler);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_answer_ends_the_walk_in_its_way),
        cmocka_unit_test(the_highest_priority_goes_first_and_then_the_newest),
        cmocka_unit_test(an_unwinder_joins_a_running_profile_but_not_a_stopped_one),
        cmocka_unit_test(generated_frames_appear_between_native_ones),
        cmocka_unit_test(half_an_unwinder_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
