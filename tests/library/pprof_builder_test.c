/* Drives the standard builder by hand, as a builder that wraps it would, and reads its bytes. */
#include "model/pprof.h"
#include "support.h"

#include <zlib.h>

#define START_NS (1000 * MS)

static struct sb_profile *profile;
static const struct stackbeat_builder *builder;

static void receive(void *context, const struct stackbeat_pprof *finished)
{
    static unsigned char plain[1 << 20];
    z_stream stream = { (Bytef *)finished->bytes, (uInt)finished->size_bytes, .next_out = plain,
                        .avail_out = sizeof plain };

    (void)context;
    assert_int_equal(inflateInit2(&stream, 16 + MAX_WBITS), Z_OK);
    assert_int_equal(inflate(&stream, Z_FINISH), Z_STREAM_END);
    sb_profile_destroy(profile);
    assert_ok(sb_pprof_decode(plain, stream.total_out, &profile));
    inflateEnd(&stream);
}

static void begin(const struct stackbeat_item *item)
{
    const struct stackbeat_pprof_options options = { sizeof options, .receive = receive,
                                                     .items = item, .item_count = item != NULL };

    assert_ok(stackbeat_pprof_builder_create(&options, &builder));
    builder->profile_started(builder->context, &(struct stackbeat_profile_info){
                                                   .interval_ns = MS, .start_ns = START_NS });
}

/* Sample `index` is taken that many seconds into the profile. */
static void add(uint64_t index, struct stackbeat_sample sample)
{
    const struct stackbeat_frame frame = { .address = 0x1000 };

    sample.time_ns = START_NS + index * 1000 * MS;
    sample.weight_ns = MS;
    if (!sample.frames) {
        sample.frames = &frame;
        sample.frame_count = 1;
    }
    builder->sample_completed(builder->context, &sample);
}

static void finish(void)
{
    const struct stackbeat_profile_info info = { .interval_ns = MS,
                                                 .start_ns = START_NS,
                                                 .duration_ns = 9000 * MS };

    assert_ok(builder->profile_completed(builder->context, &info));
    builder->destroy(builder->context);
}

/* The first letter of each sample's label, in the order of time; '.' where it has none. */
static const char *letters(const char *name)
{
    static char text[16];

    memset(text, 0, sizeof text);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sb_sample *sample = &profile->samples.items[i];
        const struct sb_label *label = sb_profile_find_label(profile, sample->label_set, name);

        text[sample->time_ns / (int64_t)(1000 * MS)] =
            (char)(!label        ? '.'
                   : label->text ? sb_profile_text(profile, label->text)[0]
                                 : '0' + label->number);
    }
    return text;
}

static void apply(char letter, uint64_t first, uint64_t end, int32_t thread)
{
    const char text[] = { letter, '\0' };

    builder->apply_to_period(builder->context, &(struct stackbeat_item){ "v", .text = text },
                             thread, START_NS + first * 1000 * MS, START_NS + end * 1000 * MS);
}

static void periods_are_half_open_and_the_later_wins(void **state)
{
    const struct {
        const char *periods, *expected; /* each period is a letter, its start and its end */
    } cases[] = {
        { "A12", ".A..." },    { "A22", "....." },    { "A14A14", ".AAA." }, { "A14B14", ".BBB." },
        { "A02A34", "AA.A." }, { "A02B24", "AABB." }, { "A04B13", "ABBA." }, { "A13B04", "BBBB." },
        { "A13B02", "BBA.." }, { "A02B14", "ABBB." }, { "A19", ".AAAA" },
    };

    (void)state;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        begin(NULL);
        for (uint64_t index = 0; index < 5; index++)
            add(index, (struct stackbeat_sample){ .thread = 7 });
        for (const char *period = cases[i].periods; *period; period += 3)
            apply(period[0], (uint64_t)(period[1] - '0'), (uint64_t)(period[2] - '0'), 0);
        finish();
        assert_string_equal(letters("v"), cases[i].expected);
    }
}

static void a_period_touches_only_its_thread_and_name(void **state)
{
    const struct stackbeat_item live[] = { { "v", .text = "L" },
                                           { "v", .number = 0, .key = 3, .has_key = true } };

    (void)state;
    begin(NULL);
    add(0, (struct stackbeat_sample){ .thread = 7, .items = live, .item_count = 2 });
    add(1, (struct stackbeat_sample){ .thread = 8, .items = live, .item_count = 1 });
    apply('R', 0, 9, 7);
    add(2, (struct stackbeat_sample){
               .thread = 7, .items = live, .item_count = 2, .continued_work = true });
    finish();
    assert_string_equal(letters("v"), "RLL");
    assert_string_equal(letters("v[3]"), "0.0");
    assert_string_equal(letters("continued_work"), "..t");
}

static void whole_profile_items_reach_earlier_and_later_samples(void **state)
{
    (void)state;
    begin(&(struct stackbeat_item){ "build", .text = "release" });
    add(0, (struct stackbeat_sample){ .thread = 7 });
    builder->apply_to_profile(builder->context, &(struct stackbeat_item){ "n", .number = 1 }, 0);
    builder->apply_to_profile(builder->context, &(struct stackbeat_item){ "n", .number = 2 }, 0);
    builder->apply_to_profile(builder->context, &(struct stackbeat_item){ "own", .number = 3 }, 8);
    add(1, (struct stackbeat_sample){ .thread = 8 });
    finish();
    assert_string_equal(letters("build"), "rr");
    assert_string_equal(letters("n"), "22");
    assert_string_equal(letters("own"), ".3");
}

static void stacks_are_shared_named_and_marked(void **state)
{
    struct stackbeat_module_cache *cache;
    struct stackbeat_mapping mapping;

    (void)state;
    assert_ok(stackbeat_module_cache_create(&cache));
    assert_ok(stackbeat_module_cache_find(cache, (uintptr_t)park, &mapping));
    const struct stackbeat_frame frame = { (uintptr_t)park, (uintptr_t)park - mapping.load_bias,
                                           .module = mapping.module };
    begin(NULL);
    add(0, (struct stackbeat_sample){ .frames = &frame, .frame_count = 1 });
    add(1, (struct stackbeat_sample){ .frames = &frame, .frame_count = 1 });
    add(2, (struct stackbeat_sample){ .truncated = true });
    add(3, (struct stackbeat_sample){ .frames = &frame, .frame_count = 0 });
    finish();
    stackbeat_module_cache_destroy(cache);

    assert_int_equal(profile->samples.count, 4);
    assert_int_equal(profile->samples.items[0].stack, profile->samples.items[1].stack);
    assert_int_not_equal(profile->samples.items[1].stack, profile->samples.items[2].stack);
    assert_true(sb_profile_find_string(profile, "park"));
    assert_true(sb_profile_find_string(profile, SB_NAME_TRUNCATED));
    assert_true(sb_profile_find_string(profile, SB_NAME_UNSAMPLED));
    assert_int_equal(profile->lost_samples, 1);
    assert_int_equal(profile->period, MS);
    assert_int_equal(profile->duration_ns, 9000 * MS);
}

static void a_builder_needs_somewhere_to_write(void **state)
{
    struct stackbeat_pprof_options options = { .size = sizeof options };

    (void)state;
    assert_int_equal(stackbeat_pprof_builder_create(&options, &builder), -EINVAL);
    options.path = "";
    assert_int_equal(stackbeat_pprof_builder_create(&options, &builder), -EINVAL);
    options.path = "/no/such/folder/profile.pb.gz";
    assert_int_equal(stackbeat_pprof_builder_create(&options, &builder), -ENOENT);
    assert_non_null(strstr(stackbeat_last_error(), "/no/such/folder"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(periods_are_half_open_and_the_later_wins),
        cmocka_unit_test(a_period_touches_only_its_thread_and_name),
        cmocka_unit_test(whole_profile_items_reach_earlier_and_later_samples),
        cmocka_unit_test(stacks_are_shared_named_and_marked),
        cmocka_unit_test(a_builder_needs_somewhere_to_write),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
