/* Random patterns and texts must get the answers of the C library's POSIX expressions. */
#include "report/regex.h"

#include "base/array.h"

#include <regex.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static unsigned seed = 1;

#define PICK(choices) choices[rand_r(&seed) % SB_COUNT_OF(choices)]

static char *write_sequence(char *out, int depth)
{
    static const char *const atoms[] = { "a",    "b",    "B",    "_",           ".",
                                         "[ab]", "[^a]", "[]a]", "[[:digit:]-]" };
    static const char *const repeats[] = { "", "", "", "*", "+", "?", "{2}", "{1,}", "{0,2}" };
    static const char *const closings[] = { ")", ")*", ")+", ")?" };

    for (int count = 1 + rand_r(&seed) % 3; count > 0; count--) {
        if (depth < 2 && rand_r(&seed) % 4 == 0) {
            out = write_sequence(stpcpy(out, "("), depth + 1);
            out = rand_r(&seed) % 2 ? write_sequence(stpcpy(out, "|"), depth + 1) : out;
            out = stpcpy(out, PICK(closings));
        } else {
            out = stpcpy(out, PICK(atoms));
            out = stpcpy(out, PICK(repeats));
        }
    }
    return out;
}

static void agrees_with_the_c_library(void **state)
{
    static const char letters[] = { 'a', 'a', 'b', 'A', 'B', '_', '1', ']' };
    int found = 0, tried = 0;

    (void)state;
    for (int round = 0; round < 1000; round++) {
        char pattern[4096], text[16];
        int flags = REG_EXTENDED | REG_NOSUB | (round & 1 ? REG_ICASE : 0);
        struct sb_regex *ours;
        regex_t theirs;

        stpcpy(write_sequence(stpcpy(pattern, round & 2 ? "^" : ""), 0), round & 4 ? "$" : "");
        assert_int_equal(sb_regex_create(pattern, flags & REG_ICASE, &ours), 0);
        assert_int_equal(regcomp(&theirs, pattern, flags), 0);
        for (size_t length = 0; length < 10; length++, tried++) {
            for (size_t i = 0; i < length; i++)
                text[i] = PICK(letters);
            text[length] = '\0';
            if (sb_regex_finds(ours, text) == !!regexec(&theirs, text, 0, NULL, 0))
                fail_msg("%s on '%s'", pattern, text);
            found += sb_regex_finds(ours, text);
        }
        regfree(&theirs);
        sb_regex_destroy(ours);
    }
    assert_in_range(found, tried / 10, tried * 9 / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(agrees_with_the_c_library) };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
