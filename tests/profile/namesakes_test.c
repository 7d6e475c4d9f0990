#include "model/namesakes.h"
#include "support.h"

static uint32_t add(struct sb_profile *profile, const char *name, const char *symbol,
                    const char *file, uint32_t line)
{
    struct sb_function function = { .start_line = line };
    uint32_t id;

    OK(sb_profile_intern_string(profile, name, &function.name));
    OK(sb_profile_intern_string(profile, symbol, &function.system_name));
    OK(sb_profile_intern_string(profile, file, &function.file));
    OK(sb_profile_intern_function(profile, &function, &id));
    return id;
}

static void a_function_takes_the_name_that_tells_it_apart_elsewhere(void **state)
{
    static const struct {
        const char *name, *symbol, *file;
        uint32_t line;
        const char *adopted;
    } cases[] = {
        { "helper", "helper", "/new/a.c", 17, "helper (a.c)" },
        { "helper", "helper", "/new/c.c", 10, "helper" },
        { "parse", "_Z5parsei", "/new/p.h", 3, "parse(int)" },
        { "parse", "_Z5parsel", "/new/p.h", 3, "parse" },
        { "step", "step", "/new/s.cc", 9, "step (s.cc:9)" },
        { "step", "step", "/new/s.cc", 30, "step" },
    };
    struct sb_profile *into, *from;

    (void)state;
    OK(sb_profile_create(&into));
    OK(sb_profile_create(&from));
    add(from, "helper (a.c)", "helper", "/old/a.c", 10);
    add(from, "helper (b.c)", "helper", "/old/b.c", 10);
    add(from, "parse(int)", "_Z5parsei", "/old/p.h", 1);
    add(from, "step (s.cc:9)", "step", "/old/s.cc", 9);
    for (size_t i = 0; i < SB_COUNT_OF(cases); i++)
        add(into, cases[i].name, cases[i].symbol, cases[i].file, cases[i].line);
    OK(sb_profile_adopt_names(into, from));
    for (size_t i = 0; i < SB_COUNT_OF(cases); i++)
        assert_string_equal(sb_profile_text(into, into->functions.items[i + 1].name),
                            cases[i].adopted);
    sb_profile_destroy(into);
    sb_profile_destroy(from);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_function_takes_the_name_that_tells_it_apart_elsewhere),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
