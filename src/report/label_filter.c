#include "report/label_filter.h"

#include "base/error.h"
#include "report/label_values.h"
#include "report/pattern.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct label_test {
    const char *option, *given; /* for messages */
    char name[256];
    const char *value;
    char relation; /* '=', '~', '<' or '>' */
    bool negated;
    bool has_bounds;
    long double least, most; /* long double holds every int64_t */
};

typedef SB_ARRAY(struct label_test) label_tests;

/* Reads [text, end), which must be all of a decimal number. */
static bool parse_number(const char *text, const char *end, long double *out)
{
    size_t length = (size_t)(end - text);
    char copy[48] = "", *rest;

    if (!length || length >= sizeof copy || strspn(text, "+-.0123456789") < length)
        return false;
    *out = strtold(memcpy(copy, text, length), &rest);
    return !*rest;
}

/* "5..9", "5.." or "..9". */
static bool parse_range(struct label_test *test)
{
    const char *text = test->value, *dots = strstr(text, ".."), *end = strchr(text, '\0');

    return dots && end - text > 2 && (dots == text || parse_number(text, dots, &test->least)) &&
           (dots + 2 == end || parse_number(dots + 2, end, &test->most));
}

static bool parse_bound(struct label_test *test)
{
    bool inclusive = *test->value == '=', is_below = test->relation == '<';
    long double bound;

    if (!parse_number(test->value + inclusive, strchr(test->value, '\0'), &bound))
        return false;
    if (!inclusive)
        bound = nextafterl(bound, is_below ? -HUGE_VALL : HUGE_VALL);
    *(is_below ? &test->most : &test->least) = bound;
    return true;
}

static int parse_test(const char *given, struct label_test *test)
{
    size_t length = strcspn(given, "=~<>");

    *test = (struct label_test){ .option = "--label",
                                 .given = given,
                                 .relation = given[length],
                                 .value = given + length + 1,
                                 .negated = length && given[length - 1] == '!',
                                 .least = -HUGE_VALL,
                                 .most = HUGE_VALL };
    snprintf(test->name, sizeof test->name, "%.*s", (int)length - test->negated, given);
    if (!test->relation || !*test->name)
        return sb_fail(EINVAL,
                       "--label takes NAME=VALUE, NAME~PATTERN, NAME=LOW..HIGH or NAME>NUMBER, not "
                       "'%s'",
                       given);
    if (test->relation == '=')
        test->has_bounds = parse_range(test);
    else if (test->relation != '~' && !(test->has_bounds = parse_bound(test)))
        return sb_fail(EINVAL, "--label '%s' needs a number after the %c", given, test->relation);
    if (test->has_bounds && test->least > test->most)
        return sb_fail(EINVAL, "the range of --label '%s' runs backwards", given);
    return 0;
}

int sb_label_test_check(const char *test)
{
    return parse_test(test, &(struct label_test){ 0 });
}

/* Each choice is a pattern for the label `name`, or a number for the label `id_name`. */
static int add_choices(label_tests *tests, const char *option, const sb_texts *choices,
                       const char *name, const char *id_name)
{
    int error = 0;

    for (size_t i = 0; !error && i < choices->count; i++) {
        const char *choice = choices->items[i];
        bool is_id = *choice && !choice[strspn(choice, "0123456789")];
        struct label_test test = {
            .option = option, .given = choice, .value = choice, .relation = is_id ? '=' : '~'
        };

        snprintf(test.name, sizeof test.name, "%s", is_id ? id_name : name);
        error = SB_ARRAY_PUSH(tests, test);
    }
    return error;
}

static bool label_fits(const struct label_test *test, const struct sb_pattern *pattern,
                       const struct sb_profile *profile, const struct sb_label *label)
{
    const char *text = sb_profile_text(profile, label->text);
    long double number = label->number, wanted;
    char digits[24];

    if (test->relation == '~')
        return sb_pattern_matches(pattern, sb_label_spell(profile, label, digits));
    if (label->text && test->relation == '=' && !strcmp(text, test->value))
        return true;
    if (test->has_bounds)
        return (!label->text || parse_number(text, strchr(text, '\0'), &number)) &&
               number >= test->least && number <= test->most;
    return !label->text && parse_number(test->value, strchr(test->value, '\0'), &wanted) &&
           number == wanted;
}

/* Sets `passes` for each label set that does, and leaves the others. */
static int run_test(const struct label_test *test, const struct sb_profile *profile, bool *passes)
{
    uint32_t name = sb_profile_find_string(profile, test->name);
    struct sb_pattern pattern = { 0 };
    int error = test->relation == '~' ? sb_pattern_init(&pattern, test->value) : 0;
    bool ever_fits = false;

    for (size_t id = 0; !error && id < profile->label_sets.count; id++) {
        struct sb_label_set set = profile->label_sets.items[id];
        bool fits = false;

        for (uint32_t i = set.first; !fits && i < set.first + set.count; i++)
            fits = name && profile->labels.items[i].name == name &&
                   label_fits(test, &pattern, profile, &profile->labels.items[i]);
        passes[id] |= fits != test->negated;
        ever_fits |= fits;
    }
    if (!error && !ever_fits && test->relation == '~' && !pattern.regex)
        error = sb_pattern_check(&pattern, sb_label_hint(profile, test->name, test->value).text);
    sb_pattern_deinit(&pattern);
    return error;
}

/* Values and patterns for one label are alternatives. Negations and bounds must all hold. */
static bool are_alternatives(const struct label_test *a, const struct label_test *b)
{
    if (a == b || strcmp(a->option, b->option) != 0)
        return a == b;
    return strcmp(a->option, "--label") != 0 ||
           (!strcmp(a->name, b->name) && !a->negated && !b->negated && strchr("=~", a->relation) &&
            strchr("=~", b->relation));
}

static int collect_tests(const struct sb_filter *filter, label_tests *tests)
{
    int error =
        add_choices(tests, "--thread", &filter->threads, SB_LABEL_THREAD, SB_LABEL_TID)
            ?: add_choices(tests, "--process", &filter->processes, SB_LABEL_PROCESS, SB_LABEL_PID);
    struct label_test test;

    for (size_t i = 0; !error && i < filter->labels.count; i++)
        error = parse_test(filter->labels.items[i], &test) ?: SB_ARRAY_PUSH(tests, test);
    return error;
}

int sb_label_filter_mark(const struct sb_filter *filter, const struct sb_profile *profile,
                         uint8_t mark, uint8_t *of_label_set, struct sb_why_empty *why_empty)
{
    size_t set_count = profile->label_sets.count;
    bool *passes = calloc(set_count, sizeof *passes);
    label_tests tests = { 0 };
    int error = passes ? collect_tests(filter, &tests) : sb_fail_no_memory();

    for (size_t i = 0; passes && !error && i < tests.count; i++) {
        const struct label_test *test = &tests.items[i];
        bool any_passes = false;

        memset(passes, 0, set_count);
        for (size_t j = 0; !error && j < tests.count; j++)
            if (are_alternatives(test, &tests.items[j]))
                error = run_test(&tests.items[j], profile, passes);
        for (size_t set = 0; set < set_count; set++)
            of_label_set[set] |= passes[set] ? 0 : mark;
        for (size_t sample = 0; !any_passes && sample < profile->samples.count; sample++)
            any_passes = passes[profile->samples.items[sample].label_set];
        if (!error && !any_passes && !*why_empty->text)
            snprintf(why_empty->text, sizeof why_empty->text, "no sample passes %s '%.80s'%s",
                     test->option, test->given,
                     sb_label_hint(profile, test->name, test->has_bounds ? "" : test->value).text);
    }
    free(tests.items);
    free(passes);
    return error;
}
