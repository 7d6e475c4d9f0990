/* Debian's cmocka is built for glibc. This is as much of its interface as tests/capture uses. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define assert_true(condition) \
    ((condition) ? (void)0     \
                 : (printf("%s:%d: failed: %s\n", __FILE__, __LINE__, #condition), exit(1)))
#define assert_false(condition) assert_true(!(condition))
#define assert_null(pointer) assert_true(!(pointer))
#define assert_non_null(pointer) assert_true(pointer)
#define assert_int_equal(a, b) assert_true((uintmax_t)(a) == (uintmax_t)(b))
#define assert_int_not_equal(a, b) assert_true((uintmax_t)(a) != (uintmax_t)(b))
#define assert_in_range(value, low, high) \
    assert_true((uintmax_t)(value) - (low) <= (uintmax_t)(high) - (low))
#define assert_string_equal(a, b) assert_true(strcmp(a, b) == 0)
#define assert_memory_equal(a, b, size) assert_true(memcmp(a, b, size) == 0)

struct CMUnitTest {
    void (*run)(void **state);
    int (*set_up)(void **state), (*tear_down)(void **state);
};

#define cmocka_unit_test(test) \
    {                          \
        test, NULL, NULL       \
    }
#define cmocka_unit_test_setup_teardown(test, set_up, tear_down) \
    {                                                            \
        test, set_up, tear_down                                  \
    }
#define cmocka_run_group_tests(tests, set_up, tear_down) \
    run_tests(tests, sizeof tests / sizeof *tests, set_up, tear_down)

static inline int run_tests(const struct CMUnitTest *tests, size_t count, int (*set_up)(void **),
                            int (*tear_down)(void **))
{
    void *shared = NULL;

    assert_true(!set_up || set_up(&shared) == 0);
    for (size_t i = 0; i < count; i++) {
        void *state = shared;

        assert_true(!tests[i].set_up || tests[i].set_up(&state) == 0);
        tests[i].run(&state);
        assert_true(!tests[i].tear_down || tests[i].tear_down(&state) == 0);
    }
    printf("%zu passed\n", count);
    return tear_down ? tear_down(&shared) : 0;
}
