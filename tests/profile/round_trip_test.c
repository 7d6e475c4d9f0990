/* Seeded properties of writing, reading and merging. */
#include "model/merge.h"
#include "model/pprof.h"
#include "model/read.h"
#include "support.h"

#include <errno.h>

enum { SEEDS = 40 };

static struct modules modules;

/* Gives inline chains to some locations, as naming does. */
static void name_locations(struct sb_profile *profile)
{
    struct sb_function function = { .start_line = 10 };
    struct sb_line lines[2] = { { .line = 12 }, { .line = 0 } };

    OK(sb_profile_intern_string(profile, "inner", &function.name));
    OK(sb_profile_intern_string(profile, "_Z5innerv", &function.system_name));
    OK(sb_profile_intern_string(profile, "a.cc", &function.file));
    OK(sb_profile_intern_function(profile, &function, &lines[0].function));
    OK(sb_profile_intern_string(profile, "outer", &function.name));
    OK(sb_profile_intern_function(profile, &function, &lines[1].function));
    for (uint32_t id = 1; id < profile->locations.count; id += 2) {
        struct sb_profile_mapping *mapping =
            &profile->mappings.items[profile->locations.items[id].mapping];

        if (mapping->module) {
            OK(sb_profile_set_lines(profile, id, lines, 2));
            mapping->flags = SB_MAPPING_HAS_FUNCTIONS | SB_MAPPING_HAS_INLINES;
        }
    }
}

static struct sb_builder *random_builder(unsigned seed, enum sb_profile_kind kind)
{
    struct sb_builder *builder;
    struct sb_profile *profile;

    OK(sb_builder_create(kind, MS, 0, &builder));
    for (unsigned count = seed * 10; count; count--)
        OK(add_random_sample(builder, &modules, &seed));
    sb_builder_finish(builder, 5 * MS);
    profile = sb_builder_profile(builder);
    name_locations(profile);
    OK(sb_profile_set_clock(profile, "timer"));
    OK(sb_profile_add_comment(profile, "a remark"));
    profile->lost_samples = seed % 3;
    return builder;
}

static void pprof_keeps_everything(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        struct sb_builder *builder =
            random_builder(seed, seed % 2 ? SB_PROFILE_WALL : SB_PROFILE_CPU);
        struct sb_profile *written = sb_builder_profile(builder), *read;
        struct sb_bytes bytes;

        written->weight_type = seed % 3 != 0;
        written->time_resolution_ns = seed % 4;
        OK(sb_pprof_encode(written, &bytes, NULL));
        OK(sb_profile_read_bytes(bytes.items, bytes.count, &read));
        assert_same_samples(written, read);
        assert_int_equal(read->weight_type, written->weight_type);
        assert_int_equal(sb_profile_period_ns(read), MS);
        assert_int_equal(read->duration_ns, 5 * MS);
        assert_int_equal(read->lost_samples, written->lost_samples);
        assert_int_equal(read->time_resolution_ns, written->time_resolution_ns);
        assert_string_equal(sb_profile_text(read, read->clock), "timer");
        assert_int_equal(read->comments.count, 1);
        assert_string_equal(sb_profile_text(read, read->comments.items[0]), "a remark");
        sb_profile_destroy(read);
        sb_builder_destroy(builder);
        free(bytes.items);
    }
}

static void every_truncation_is_refused(void **state)
{
    struct sb_builder *builder = random_builder(3, SB_PROFILE_CPU);
    struct sb_profile *read;
    struct sb_bytes bytes;

    (void)state;
    OK(sb_pprof_encode(sb_builder_profile(builder), &bytes, NULL));
    for (size_t size = 0; size < bytes.count; size++)
        assert_int_equal(sb_profile_read_bytes(bytes.items, size, &read), -EINVAL);
    sb_builder_destroy(builder);
    free(bytes.items);
}

static bool has_parity(void *parity, const struct sb_profile *from, size_t sample)
{
    (void)from;
    return sample % 2 == *(size_t *)parity;
}

/* The halves start at different times, in either order. */
static void halves_merge_into_the_whole(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        struct sb_builder *builder = random_builder(seed, SB_PROFILE_WALL);
        struct sb_profile *whole = sb_builder_profile(builder), *merged;

        OK(sb_profile_create(&merged));
        for (size_t parity = 0; parity < 2; parity++) {
            struct sb_selection selection = { .keep_sample = has_parity, .context = &parity };
            int64_t earlier_ns = parity == seed % 2 ? 7 * MS : 0;
            struct sb_profile *half;

            OK(sb_profile_create(&half));
            OK(sb_profile_merge(half, whole, &selection));
            half->start_unix_ns -= earlier_ns;
            half->duration_ns += earlier_ns;
            for (size_t i = 0; i < half->samples.count; i++)
                half->samples.items[i].time_ns += earlier_ns;
            OK(sb_profile_merge(merged, half, NULL));
            sb_profile_destroy(half);
        }
        assert_same_samples(whole, merged);
        assert_int_equal(merged->duration_ns, 12 * MS);
        assert_int_equal(merged->stacks.count, whole->stacks.count);
        sb_profile_destroy(merged);
        sb_builder_destroy(builder);
    }
}

static bool no_label(void *context, const struct sb_profile *from, const struct sb_label *label)
{
    (void)context, (void)from, (void)label;
    return false;
}

static void stripping_labels_and_times_keeps_totals(void **state)
{
    struct sb_builder *builder = random_builder(SEEDS, SB_PROFILE_WALL);
    struct sb_profile *whole = sb_builder_profile(builder), *stripped;
    struct sb_health before, after;

    (void)state;
    OK(sb_profile_create(&stripped));
    OK(sb_profile_merge(stripped, whole, &(struct sb_selection){ .keep_label = no_label }));
    OK(sb_profile_coarsen(stripped, stripped->samples.count, SB_NO_TIME));
    OK(sb_profile_health(whole, &before));
    OK(sb_profile_health(stripped, &after));
    assert_int_equal(stripped->label_sets.count, 1);
    assert_true(stripped->samples.count < whole->samples.count);
    assert_int_equal(after.total_weight, before.total_weight);
    assert_int_equal(after.unsampled_weight, before.unsampled_weight);
    assert_int_equal(after.samples, before.samples);
    assert_int_equal(after.truncated_samples, before.truncated_samples);
    sb_profile_destroy(stripped);
    sb_builder_destroy(builder);
}

static void different_types_do_not_merge(void **state)
{
    struct sb_builder *cpu = random_builder(1, SB_PROFILE_CPU),
                      *wall = random_builder(2, SB_PROFILE_WALL);

    (void)state;
    assert_int_equal(sb_profile_merge(sb_builder_profile(cpu), sb_builder_profile(wall), NULL),
                     -EINVAL);
    assert_int_equal(sb_builder_profile(cpu)->samples.count, 10);
    sb_builder_destroy(cpu);
    sb_builder_destroy(wall);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pprof_keeps_everything),
        cmocka_unit_test(every_truncation_is_refused),
        cmocka_unit_test(halves_merge_into_the_whole),
        cmocka_unit_test(stripping_labels_and_times_keeps_totals),
        cmocka_unit_test(different_types_do_not_merge),
    };
    int failures;

    modules = open_modules();
    failures = cmocka_run_group_tests(tests, NULL, NULL);
    sb_module_cache_destroy(modules.cache);
    return failures;
}
