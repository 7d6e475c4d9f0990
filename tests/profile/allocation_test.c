/* Fails each allocation in turn. The linker sends the project's calls to the wrappers below. */
#include "model/merge.h"
#include "model/pprof.h"
#include "model/read.h"
#include "support.h"

#include <errno.h>

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_reallocarray(void *old, size_t count, size_t size);

static long allocations_to_failure = -1;

void *__wrap_malloc(size_t size)
{
    return allocations_to_failure-- ? __real_malloc(size) : NULL;
}

void *__wrap_calloc(size_t count, size_t size)
{
    return allocations_to_failure-- ? __real_calloc(count, size) : NULL;
}

void *__wrap_reallocarray(void *old, size_t count, size_t size)
{
    return allocations_to_failure-- ? __real_reallocarray(old, count, size) : NULL;
}

static int use_profile(struct sb_builder *builder, const struct modules *modules)
{
    static const char folded[] = "a;b 1\na;c\xff 2\n";
    static const struct sb_item_request label = { { "slow", "yes", true, STACKBEAT_NO_KEY, 0 },
                                                  .end_ns = MS / 10 };
    struct sb_profile *profile = sb_builder_profile(builder), *read = NULL, *text = NULL;
    struct sb_bytes bytes = { 0 };
    struct sb_health health;
    unsigned seed = 1;
    int error = 0;

    for (int i = 0; !error && i < 100; i++)
        error = add_random_sample(builder, modules, &seed);
    error = error
                ?: sb_builder_label(builder, 0, &label) ?: sb_builder_finish(builder, MS)
                ?: sb_profile_label_all(profile, "service", "shop")
                ?: sb_profile_coarsen(profile, profile->samples.count, MS)
                ?: sb_profile_health(profile, &health)
                ?: sb_pprof_encode(profile, &bytes, NULL)
                ?: sb_profile_read_bytes(bytes.items, bytes.count, &read)
                ?: sb_profile_merge(profile, read, NULL)
                ?: sb_profile_read_bytes(folded, strlen(folded), &text);
    sb_profile_destroy(read);
    sb_profile_destroy(text);
    free(bytes.items);
    return error;
}

static void assert_valid(const struct sb_profile *profile)
{
    struct sb_profile *read;
    struct sb_bytes bytes;

    OK(sb_pprof_encode(profile, &bytes, NULL));
    OK(sb_profile_read_bytes(bytes.items, bytes.count, &read));
    assert_int_equal(read->samples.count, profile->samples.count);
    sb_profile_destroy(read);
    free(bytes.items);
}

static void a_failure_is_reported_and_leaves_a_valid_profile(void **state)
{
    struct modules modules = open_modules();
    bool failed = true;
    long round = 0;

    (void)state;
    for (int i = 0; i < MODULE_COUNT; i++)
        sb_module_code_range(modules.items[i]);
    for (; failed; round++) {
        struct sb_builder *builder = NULL;
        int error;

        allocations_to_failure = round;
        error =
            sb_builder_create(SB_PROFILE_WALL, MS, 0, &builder) ?: use_profile(builder, &modules);
        failed = allocations_to_failure < 0;
        allocations_to_failure = -1;
        assert_int_equal(error, failed ? -ENOMEM : 0);
        if (builder)
            assert_valid(sb_builder_profile(builder));
        sb_builder_destroy(builder);
    }
    assert_true(round > 100);
    sb_module_cache_destroy(modules.cache);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failure_is_reported_and_leaves_a_valid_profile),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
