#include "capture/protocol.h"
#include "library/loaded_modules.h"
#include "support.h"

#include <dlfcn.h>

static struct stackbeat_module_cache *create_cache(void)
{
    struct stackbeat_module_cache *cache = NULL;

    assert_ok(stackbeat_module_cache_create(&cache));
    return cache;
}

static const struct stackbeat_module *module_at(struct stackbeat_module_cache *cache,
                                                uint64_t address)
{
    struct stackbeat_mapping mapping = { 0 };

    stackbeat_module_cache_find(cache, address, &mapping);
    return mapping.module;
}

static int add(struct stackbeat_module_cache *cache, uint64_t start, uint64_t size_bytes,
               bool non_native, const struct stackbeat_module **out)
{
    const struct stackbeat_module_options options = {
        sizeof options, non_native, start, size_bytes, "custom", (const uint8_t *)"id", 2,
    };

    return stackbeat_module_cache_add(cache, &options, out);
}

static void an_address_leads_to_its_file(void **state)
{
    struct stackbeat_module_cache *cache = create_cache();
    struct stackbeat_mapping mapping;
    const uint8_t *build_id;
    Dl_info loader;

    (void)state;
    assert_ok(stackbeat_module_cache_find(cache, (uintptr_t)park, &mapping));
    assert_non_null(strstr(stackbeat_module_path(mapping.module), "/library_modules_test"));
    assert_true(stackbeat_module_is_native(mapping.module));
    assert_true(stackbeat_module_build_id(mapping.module, &build_id) >= 8);
    assert_true(dladdr((void *)park, &loader));
    assert_int_equal(mapping.start, (uintptr_t)loader.dli_fbase);

    assert_ptr_equal(module_at(cache, mapping.start), mapping.module);
    assert_ptr_equal(module_at(cache, mapping.end - 1), mapping.module);
    assert_ptr_not_equal(module_at(cache, mapping.start - 1), mapping.module);
    assert_null(module_at(cache, mapping.end));
    assert_int_equal(stackbeat_module_cache_find(cache, 1, &mapping), -ENOENT);
    stackbeat_module_cache_destroy(cache);
}

static void a_non_native_module_wins_inside_a_native_one(void **state)
{
    struct stackbeat_module_cache *cache = create_cache();
    const struct stackbeat_module *native, *inner;
    struct stackbeat_mapping mapping, last;
    const uint8_t *build_id;
    size_t count = 0;

    (void)state;
    assert_ok(add(cache, 1000, 1000, false, &native));
    assert_ok(add(cache, 1200, 100, true, &inner));
    assert_ptr_equal(module_at(cache, 1199), native);
    assert_ptr_equal(module_at(cache, 1200), inner);
    assert_ptr_equal(module_at(cache, 1299), inner);
    assert_ptr_equal(module_at(cache, 1300), native);
    assert_false(stackbeat_module_is_native(inner));
    assert_int_equal(stackbeat_module_build_id(inner, &build_id), 2);
    assert_int_equal(add(cache, 1999, 10, false, NULL), -EEXIST);
    assert_int_equal(add(cache, 1250, 100, true, NULL), -EEXIST);

    assert_ok(stackbeat_module_cache_at(cache, 0, &mapping));
    assert_ptr_equal(mapping.module, native);
    while (stackbeat_module_cache_at(cache, count, &last) == 0)
        count++;
    assert_true(count >= 4);
    assert_ptr_equal(last.module, inner);
    stackbeat_module_cache_destroy(cache);
}

static void a_retired_module_stays_valid_and_can_be_replaced(void **state)
{
    struct stackbeat_module_cache *cache = create_cache();
    const struct stackbeat_module *small, *neighbour, *large;

    (void)state;
    assert_ok(add(cache, 1000, 10, true, &small));
    assert_ok(add(cache, 2000, 10, true, &neighbour));
    assert_ok(stackbeat_module_cache_retire(cache, small));
    assert_null(module_at(cache, 1000));
    assert_int_equal(stackbeat_module_cache_retire(cache, small), -ENOENT);
    assert_ok(add(cache, 1000, 500, true, &large));
    assert_ptr_equal(module_at(cache, 1400), large);
    assert_ptr_equal(module_at(cache, 2000), neighbour);
    assert_string_equal(stackbeat_module_path(small), "custom");
    stackbeat_module_cache_destroy(cache);
}

static void bad_modules_are_refused(void **state)
{
    struct stackbeat_module_cache *cache = create_cache();
    struct stackbeat_mapping mapping;

    (void)state;
    assert_int_equal(add(cache, 1000, 0, true, NULL), -EINVAL);
    assert_int_equal(add(cache, UINT64_MAX, 2, true, NULL), -EINVAL);
    assert_int_equal(add(NULL, 1000, 2, true, NULL), -EINVAL);
    assert_int_equal(stackbeat_module_cache_add(cache, NULL, NULL), -EINVAL);
    assert_int_equal(stackbeat_module_cache_find(NULL, 0, &mapping), -EINVAL);
    assert_int_equal(stackbeat_module_cache_retire(cache, module_at(cache, (uintptr_t)park)),
                     -EINVAL);
    assert_int_equal(stackbeat_module_cache_create(NULL), -EINVAL);
    stackbeat_module_cache_destroy(cache);
    stackbeat_module_cache_destroy(NULL);
}

static void the_cache_follows_the_loader(void **state)
{
    struct stackbeat_module_cache *cache = create_cache();
    plugin_function *call;

    (void)state;
    void *plugin = plugin_open('a', &call);
    const struct stackbeat_module *a = module_at(cache, (uintptr_t)call);
    dlclose(plugin);
    assert_null(module_at(cache, (uintptr_t)call));
    plugin = plugin_open('b', &call);
    assert_non_null(strstr(stackbeat_module_path(module_at(cache, (uintptr_t)call)), "plugin_b"));
    assert_non_null(strstr(stackbeat_module_path(a), "plugin_a"));
    dlclose(plugin);
    stackbeat_module_cache_destroy(cache);
}

static bool is_certain(const struct sb_loaded_modules *view, const char *name)
{
    for (size_t at = 0, i = 0; at < view->entries.count && i < view->certain_count; i++) {
        const struct sb_module_entry *entry = (const void *)(view->entries.items + at);

        if (strstr((const char *)(entry + 1), name))
            return true;
        at += entry->size_bytes;
    }
    return false;
}

static void a_module_that_may_have_been_away_is_not_certain(void **state)
{
    struct sb_loaded_modules view = { 0 };
    plugin_function *call;

    (void)state;
    assert_true(sb_loaded_modules_look(&view, true) >= 0);
    void *plugin = plugin_open('a', &call);
    assert_true(sb_loaded_modules_look(&view, true) >= 0);
    assert_true(is_certain(&view, "plugin_a"));

    for (int i = 0; i < 100; i++) {
        dlclose(plugin);
        plugin = plugin_open(i % 2 ? 'a' : 'b', &call);
    }
    assert_true(sb_loaded_modules_look(&view, true) >= 0);
    assert_false(is_certain(&view, "plugin_"));
    assert_true(is_certain(&view, "libc.so"));
    assert_true(sb_loaded_modules_look(&view, true) >= 0);
    assert_true(is_certain(&view, "plugin_a"));

    /* Nothing took its place, so samples from before it went can still be named. */
    dlclose(plugin);
    assert_true(sb_loaded_modules_look(&view, true) >= 0);
    assert_true(is_certain(&view, "plugin_a"));
    assert_true(sb_loaded_modules_look(&view, true) >= 0);
    assert_false(is_certain(&view, "plugin_a"));
    free(view.entries.items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_address_leads_to_its_file),
        cmocka_unit_test(a_non_native_module_wins_inside_a_native_one),
        cmocka_unit_test(a_retired_module_stays_valid_and_can_be_replaced),
        cmocka_unit_test(bad_modules_are_refused),
        cmocka_unit_test(the_cache_follows_the_loader),
        cmocka_unit_test(a_module_that_may_have_been_away_is_not_certain),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
