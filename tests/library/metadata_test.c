#include "labels/labels.h"
#include "support.h"

#include <sys/wait.h>

#define NO_KEY STACKBEAT_NO_KEY

static unsigned char bytes[64 << 10];
static struct sb_decoded_metadata decoded;

static const char *items_of(int32_t thread)
{
    static char text[4096];

    sb_metadata_decode(bytes, sb_metadata_write(NULL, (int32_t)thread, bytes, sizeof bytes),
                       &decoded);
    text[0] = '\0';
    describe_items(decoded.items, decoded.count, text, sizeof text);
    return text;
}

static const char *own_items(void)
{
    return items_of(stackbeat_thread_id());
}

static const struct stackbeat_metadata *handle(const char *name, enum stackbeat_scope scope)
{
    const struct stackbeat_metadata *metadata = NULL;

    assert_ok(stackbeat_metadata_register(name, scope, &metadata));
    return metadata;
}

static void items_are_set_replaced_and_removed(void **state)
{
    (void)state;
    assert_int_equal(sb_metadata_write(NULL, gettid(), bytes, sizeof bytes), 0);
    assert_ok(stackbeat_label_set("a", "1"));
    assert_ok(stackbeat_label_set("b", "a long value"));
    assert_ok(stackbeat_label_set("c", ""));
    assert_ok(stackbeat_label_set("b", "2"));
    assert_string_equal(own_items(), " a=1 b=2 c= ");
    assert_ok(stackbeat_label_set("b", NULL));
    assert_ok(stackbeat_label_set("never set", NULL));
    assert_string_equal(own_items(), " a=1 c= ");
    assert_ok(stackbeat_metadata_remove(handle("a", STACKBEAT_SCOPE_THREAD), NO_KEY));
    assert_ok(stackbeat_label_set("c", NULL));
    assert_string_equal(own_items(), " ");
}

static void keys_and_scopes_make_separate_items(void **state)
{
    const struct stackbeat_metadata *thread = handle("n", STACKBEAT_SCOPE_THREAD);
    const struct stackbeat_metadata *process = handle("n", STACKBEAT_SCOPE_PROCESS);

    (void)state;
    assert_ptr_equal(thread, handle("n", STACKBEAT_SCOPE_THREAD));
    assert_ok(stackbeat_metadata_set_number(thread, NO_KEY, -1));
    assert_ok(stackbeat_metadata_set_number(thread, 0, 2));
    assert_ok(stackbeat_metadata_set_text(process, NO_KEY, "shared"));
    assert_string_equal(own_items(), " n=-1 n[0]=2 ");
    assert_string_equal(items_of(1), " n=shared ");
    assert_ok(stackbeat_metadata_remove(thread, NO_KEY));
    assert_string_equal(own_items(), " n[0]=2 n=shared ");
    assert_ok(stackbeat_metadata_remove(thread, 0));
    assert_ok(stackbeat_metadata_remove(process, NO_KEY));
}

/* Seeded changes, checked against a plain array, with more keys than there are slots. */
static void a_full_table_reports_it_and_reuses_slots(void **state)
{
    enum { KEYS = 100, STRIDE = 128 };
    const struct stackbeat_metadata *metadata = handle("k", STACKBEAT_SCOPE_THREAD);
    int64_t model[KEYS] = { 0 };
    unsigned seed = 1;
    size_t live = 0, refusals = 0;

    (void)state;
    for (int64_t step = 1; step < 5000; step++) {
        int64_t key = rand_r(&seed) % KEYS;

        if (rand_r(&seed) % 3 == 0) {
            assert_ok(stackbeat_metadata_remove(metadata, key * STRIDE));
            live -= model[key] != 0;
            model[key] = 0;
        } else if (!model[key] && live == STACKBEAT_MAX_LIVE_ITEMS) {
            assert_int_equal(stackbeat_metadata_set_number(metadata, key * STRIDE, step), -ENOSPC);
            refusals++;
        } else {
            assert_ok(stackbeat_metadata_set_number(metadata, key * STRIDE, step));
            live += model[key] == 0;
            model[key] = step;
        }
        sb_metadata_decode(bytes, sb_metadata_write(NULL, gettid(), bytes, sizeof bytes), &decoded);
        assert_int_equal(decoded.count, live);
        for (size_t i = 0; i < live; i++)
            assert_int_equal(decoded.items[i].number, model[decoded.items[i].key / STRIDE]);
    }
    assert_true(refusals > 0);
    for (int64_t key = 0; key < KEYS; key++)
        assert_ok(stackbeat_metadata_remove(metadata, key * STRIDE));
}

static void bad_input_changes_nothing(void **state)
{
    const struct stackbeat_metadata *metadata = NULL;
    char text[STACKBEAT_MAX_TEXT_BYTES + 2] = { 0 };

    (void)state;
    memset(text, 'x', sizeof text - 1);
    assert_ok(stackbeat_label_set("kept", "yes"));
    assert_int_equal(stackbeat_label_set(NULL, "v"), -EINVAL);
    assert_int_equal(stackbeat_label_set("", "v"), -EINVAL);
    assert_int_equal(stackbeat_label_set(text, "v"), -ENAMETOOLONG);
    assert_int_equal(stackbeat_label_set("kept", text), -E2BIG);
    assert_non_null(strstr(stackbeat_last_error(), "255 bytes"));
    assert_int_equal(stackbeat_metadata_register("n", 7, &metadata), -EINVAL);
    assert_int_equal(stackbeat_metadata_register("n", STACKBEAT_SCOPE_THREAD, NULL), -EINVAL);
    assert_int_equal(stackbeat_metadata_set_number(NULL, 0, 0), -EINVAL);
    assert_int_equal(stackbeat_metadata_set_text(handle("kept", STACKBEAT_SCOPE_THREAD), 0, NULL),
                     -EINVAL);
    assert_string_equal(own_items(), " kept=yes ");

    assert_ok(stackbeat_label_set("kept", text + 1));
    own_items();
    assert_string_equal(decoded.items[0].text, text + 1);
    assert_ok(stackbeat_label_set("kept", NULL));
}

static void what_does_not_fit_is_counted(void **state)
{
    (void)state;
    assert_ok(stackbeat_label_set("long", "a value that is too long for the room"));
    assert_ok(stackbeat_label_set("short", "v"));
    size_t size_bytes = sb_metadata_write(NULL, gettid(), bytes, 40);
    sb_metadata_decode(bytes, size_bytes, &decoded);
    assert_int_equal(decoded.header.dropped, 1);
    assert_int_equal(decoded.count, 1);
    assert_string_equal(decoded.items[0].name, "short");
    sb_metadata_decode(bytes, size_bytes - 1, &decoded);
    assert_int_equal(decoded.count, 0);
    assert_ok(stackbeat_label_set("long", NULL));
    assert_ok(stackbeat_label_set("short", NULL));
}

static void label_and_park(void *target)
{
    stackbeat_label_set("owner", "other");
    park(target);
}

static void items_end_with_their_thread(void **state)
{
    struct target target;

    (void)state;
    target_start(&target, label_and_park, NULL);
    assert_string_equal(items_of(target.tid), " owner=other ");
    assert_string_equal(own_items(), " ");
    target_end(&target);
    assert_string_equal(items_of(target.tid), " ");
}

static void a_forked_child_keeps_the_items_of_the_thread_that_forked(void **state)
{
    struct target target;
    int status;

    (void)state;
    target_start(&target, label_and_park, NULL);
    assert_ok(stackbeat_label_set("owner", "me"));
    pid_t child = fork();
    if (child == 0)
        _exit(strcmp(own_items(), " owner=me ") != 0 || strcmp(items_of(target.tid), " ") != 0);
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
    assert_ok(stackbeat_label_set("owner", NULL));
    target_end(&target);
}

static const char *const whole_values[] = { "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", "bbb",
                                            "cccccccccccccccccccc" };

static void keep_changing(void *argument)
{
    struct target *target = argument;

    stackbeat_label_set("v", whole_values[0]);
    target->ready = target->spinning = true;
    for (size_t i = 0; !target->leaving; i++)
        stackbeat_label_set("v", whole_values[i % 3]);
}

static void assert_whole(const char *items)
{
    char expected[64];

    for (size_t i = 0; i < 3; i++) {
        snprintf(expected, sizeof expected, " v=%s ", whole_values[i]);
        if (strcmp(items, expected) == 0)
            return;
    }
    fail_msg("a torn value:%s", items);
}

static void a_value_is_never_seen_half_written(void **state)
{
    struct kept *kept = kept_create();
    struct target target;

    (void)state;
    target_start(&target, keep_changing, NULL);
    struct stackbeat_profiler *profiler = start_profiler(
        (struct stackbeat_profiler_options){
            .thread = target.tid, .interval_ns = MS, .sample_count = 30 },
        kept);
    while (kept->completions == 0) {
        const char *items = items_of(target.tid);

        if (decoded.header.dropped == 0)
            assert_whole(items);
    }
    finish_profiler(profiler);
    target_end(&target);
    for (int i = 0; i < kept->sample_count; i++)
        if (kept->samples[i].fields.frame_count > 0)
            assert_whole(kept->samples[i].items);
}

/* It uses up the names, so it comes last. */
static void names_are_limited(void **state)
{
    char name[16];
    int result = 0, count = 0;

    (void)state;
    for (; result == 0; count++) {
        snprintf(name, sizeof name, "name%d", count);
        result = stackbeat_label_set(name, NULL);
    }
    assert_int_equal(result, -ENOSPC);
    assert_in_range(count, STACKBEAT_MAX_NAMES - 20, STACKBEAT_MAX_NAMES);
    assert_ok(stackbeat_label_set("name0", "still works"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_are_set_replaced_and_removed),
        cmocka_unit_test(keys_and_scopes_make_separate_items),
        cmocka_unit_test(a_full_table_reports_it_and_reuses_slots),
        cmocka_unit_test(bad_input_changes_nothing),
        cmocka_unit_test(what_does_not_fit_is_counted),
        cmocka_unit_test(items_end_with_their_thread),
        cmocka_unit_test(a_forked_child_keeps_the_items_of_the_thread_that_forked),
        cmocka_unit_test(a_value_is_never_seen_half_written),
        cmocka_unit_test(names_are_limited),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
