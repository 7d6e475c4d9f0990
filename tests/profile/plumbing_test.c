/* Text, durations and the hash index. Atomic files are tested through `stackbeat report`. */
#include "base/duration.h"
#include "base/text.h"
#include "support.h"

#include <errno.h>

static void text_stays_text(void **state)
{
    static const struct {
        const char *input, *valid, *printed;
    } cases[] = {
        { "é€😀", "é€😀", "é€😀" },
        { "a\n\x1b[2J\x7f", "a\n\x1b[2J\x7f", "a\\x0a\\x1b[2J\\x7f" },
        { "\xc2\x9b", "\xc2\x9b", "\\xc2\\x9b" },                 /* CSI */
        { "\xe2\x80\xa8", "\xe2\x80\xa8", "\\xe2\\x80\\xa8" },    /* a line separator */
        { "cut\xe2\x82", "cut\\xe2\\x82", "cut\\xe2\\x82" },      /* ends early */
        { "\xc0\xaf", "\\xc0\\xaf", "\\xc0\\xaf" },               /* overlong */
        { "\xed\xa0\x80", "\\xed\\xa0\\x80", "\\xed\\xa0\\x80" }, /* a surrogate */
        { "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80", "\\xf4\\x90\\x80\\x80" }, /* too large */
    };

    (void)state;
    for (size_t i = 0; i < SB_COUNT_OF(cases); i++) {
        char text[64] = "";
        FILE *stream = fmemopen(text, sizeof text, "w");

        sb_text_print(cases[i].input, stream);
        fclose(stream);
        assert_string_equal(text, cases[i].printed);
        assert_int_equal(sb_text_make_valid(cases[i].input, strlen(cases[i].input), text),
                         strlen(cases[i].valid));
        assert_string_equal(text, cases[i].valid);
    }
}

static void text_is_cut_between_characters(void **state)
{
    char text[64] = "";
    FILE *stream = fmemopen(text, sizeof text, "w");

    (void)state;
    assert_int_equal(sb_text_print_within("ééééé", 5, stream), 5);
    assert_int_equal(sb_text_print_within("àààààà", 5, stream), 5);
    assert_int_equal(sb_text_print_within("a\nbcd", 6, stream), 4);
    fclose(stream);
    assert_string_equal(text, "éééééàà...a...");
}

static void durations_are_parsed(void **state)
{
    static const struct {
        const char *text;
        uint64_t ms;
    } good[] = { { "10s", 10000 }, { "15m", 900000 },   { "250ms", 250 }, { "1h30m", 5400000 },
                 { "0.1", 100 },   { "2d", 172800000 }, { "3000us", 3 },  { "0", 0 } };
    static const char *const bad[] = { "",     "s",   "-1s",  "1e3", "1,5s",   "10x",
                                       "1m30", " 1s", "1..s", "inf", "999999d" };
    uint64_t ns;

    (void)state;
    for (size_t i = 0; i < SB_COUNT_OF(good); i++) {
        OK(sb_duration_parse(good[i].text, &ns));
        assert_int_equal(ns, good[i].ms * MS);
    }
    for (size_t i = 0; i < SB_COUNT_OF(bad); i++)
        assert_int_equal(sb_duration_parse(bad[i], &ns), -EINVAL);
}

/* The hashes collide, and their slots wrap around the end of the table. */
static void the_index_yields_each_id_of_a_hash(void **state)
{
    enum { IDS = 1000, HASHES = 10 };
    struct sb_hash_index index = { 0 };

    (void)state;
    for (uint32_t id = 0; id < IDS; id++)
        OK(sb_hash_index_add(&index, UINT32_MAX - id % HASHES, id));
    for (uint32_t remainder = 0; remainder <= HASHES; remainder++) {
        int found = 0;

        SB_HASH_INDEX_FOR_EACH (id, &index, UINT32_MAX - remainder) {
            assert_int_equal(id % HASHES, remainder);
            found++;
        }
        assert_int_equal(found, remainder < HASHES ? IDS / HASHES : 0);
    }
    sb_hash_index_deinit(&index);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_stays_text),
        cmocka_unit_test(text_is_cut_between_characters),
        cmocka_unit_test(durations_are_parsed),
        cmocka_unit_test(the_index_yields_each_id_of_a_hash),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
