/* The table of sites stays small however long a program makes new code. */
#include "capture/hooks.h"
#include "capture/python/part.h"
#include "python/frame.h"
#include "python/sites.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void define(struct sb_python_sites *sites, uint64_t id, uint64_t time_ns)
{
    const struct {
        struct sb_parts parts;
        struct sb_python_head head;
        uint64_t word;
        struct sb_python_definition definition;
        char text[16];
    } extra = { .parts.python_offset = sizeof extra.parts,
                .word = sb_python_word(SB_PYTHON_DEFINITION, id),
                .definition = { 3, 5, 4, 5 },
                .text = "work/a.py" };

    assert_int_equal(
        sb_python_sites_learn(
            sites, &(struct sb_snapshot){ time_ns, .extra = &extra, .extra_bytes = sizeof extra }),
        0);
}

static void a_site_lasts_while_samples_may_refer_to_it(void **state)
{
    const uint64_t steps_per_life = 10, step_ns = SB_PYTHON_SITE_LIFE_NS / steps_per_life;
    struct sb_python_sites sites = { 0 };

    (void)state;
    for (uint64_t id = 2; id < 200; id++) {
        define(&sites, id, id * step_ns);
        if (id % steps_per_life == 2)
            define(&sites, 1, id * step_ns);
        assert_non_null(sb_python_sites_find(&sites, 1));
        assert_non_null(
            sb_python_sites_find(&sites, id > steps_per_life ? id - steps_per_life : 1));
        assert_in_range(sites.list.count, 1, 4 * steps_per_life);
    }
    const struct sb_python_site *site = sb_python_sites_find(&sites, 1);
    const struct sb_python_place place = sb_python_unpack(site->address);

    assert_string_equal(site->name, "work (/a.py)");
    assert_true(place.first_line == 3 && place.line == 5 && place.function_bytes == 4);
    sb_python_sites_deinit(&sites);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(
        a_site_lasts_while_samples_may_refer_to_it) };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
