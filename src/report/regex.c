/* Compiles a regular expression. */
#include "base/error.h"
#include "report/regex_program.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PATTERN_BYTES = 1000, UNBOUNDED = -1 };

struct regex_parser {
    struct sb_regex *regex;
    const char *start, *next;
    const char *text_end; /* up to here, every character stands for itself */
};

/* Each pair of characters is a range. */
#define DIGITS "09"
#define SPACES "\t\r  "
#define WORD "09AZ__az"

static const struct {
    const char *name, *ranges;
} classes[] = {
    { "\\d", DIGITS },          { "\\s", SPACES },           { "\\w", WORD },
    { "[:digit:]", DIGITS },    { "[:space:]", SPACES },     { "[:alpha:]", "AZaz" },
    { "[:alnum:]", "09AZaz" },  { "[:upper:]", "AZ" },       { "[:lower:]", "az" },
    { "[:xdigit:]", "09AFaf" }, { "[:punct:]", "!/:@[`{~" }, { "[:blank:]", "\t\t  " },
    { "[:print:]", " ~" },      { "[:graph:]", "!~" },       { "[:cntrl:]", "\1\37\177\177" },
};

static bool take(struct regex_parser *parser, const char *token)
{
    bool found = !strncmp(parser->next, token, strlen(token));

    parser->next += found ? strlen(token) : 0;
    return found;
}

static int reserve_steps(struct sb_regex *regex, size_t count)
{
    if (regex->steps.count + count > SB_REGEX_MAX_STEPS)
        return sb_fail(EINVAL, "it is too large once its repeats are written out");
    return SB_ARRAY_RESERVE(&regex->steps, count);
}

static int insert_step(struct sb_regex *regex, size_t at, struct sb_regex_step step)
{
    int error = reserve_steps(regex, 1);

    if (error)
        return error;
    memmove(&regex->steps.items[at + 1], &regex->steps.items[at],
            (regex->steps.count++ - at) * sizeof step);
    regex->steps.items[at] = step;
    return 0;
}

static int add_step(struct sb_regex *regex, enum sb_regex_operation operation, int distance)
{
    struct sb_regex_step step = { operation, distance, (uint32_t)regex->ranges.count, 0 };

    return insert_step(regex, regex->steps.count, step);
}

/* Adds to the ranges of the last step. */
static int add_range(struct sb_regex *regex, uint32_t first, uint32_t last)
{
    regex->steps.items[regex->steps.count - 1].range_count++;
    return SB_ARRAY_PUSH(&regex->ranges, ((struct sb_regex_range){ first, last }));
}

static int add_ranges(struct sb_regex *regex, const char *ranges)
{
    int error = 0;

    for (; !error && *ranges; ranges += 2)
        error = add_range(regex, (uint32_t)ranges[0], (uint32_t)ranges[1]);
    return error;
}

static int take_character(struct regex_parser *parser, uint32_t *out)
{
    if (take(parser, "\\") && isalnum((unsigned char)*parser->next))
        return sb_fail(EINVAL, "\\%c is not supported", *parser->next);
    if (!*parser->next)
        return sb_fail(EINVAL, "it ends too soon");
    *out = sb_regex_take_character(&parser->next);
    return 0;
}

/* A named class, a range if `in_brackets`, or one character. */
static int parse_member(struct regex_parser *parser, bool in_brackets)
{
    uint32_t first = 0, last;
    int error;

    for (size_t i = 0; i < SB_COUNT_OF(classes); i++)
        if ((in_brackets || *parser->next == '\\') && take(parser, classes[i].name))
            return add_ranges(parser->regex, classes[i].ranges);
    if (in_brackets && take(parser, "[:"))
        return sb_fail(EINVAL, "it has an unknown [:class:]");
    error = take_character(parser, &first);
    last = first;
    if (!error && in_brackets && *parser->next && parser->next[1] != ']' && take(parser, "-"))
        error = take_character(parser, &last);
    if (!error && last < first)
        return sb_fail(EINVAL, "a range in [ ] runs backwards");
    return error ?: add_range(parser->regex, first, last);
}

static int parse_brackets(struct regex_parser *parser)
{
    int error = add_step(parser->regex, take(parser, "^") ? SB_REGEX_NOT_AMONG : SB_REGEX_AMONG, 0);

    do {
        if (!error && !*parser->next)
            error = sb_fail(EINVAL, "a [ is not closed");
        error = error ?: parse_member(parser, true);
    } while (!error && !take(parser, "]"));
    return error;
}

/* The length of a name such as "[unsampled]" that is a whole alternative, or 0. */
static size_t bracketed_name_length(const struct regex_parser *parser)
{
    const char *text = parser->next;
    size_t close = strcspn(text, "]"), letters = 0;

    if (text[0] != '[' || text[1] == '^' || !text[close] || !strchr("|)$", text[close + 1]) ||
        (text > parser->start && !strchr("|(^", text[-1])) || memmem(text, close, "[:", 2))
        return 0;
    for (size_t i = 1; i < close && letters < 3; i++)
        letters = isalpha((unsigned char)text[i]) ? letters + 1 : 0;
    return letters == 3 ? close + 1 : 0;
}

/* The length of a part of a function's name that would be useless or wrong as syntax, or 0. */
static size_t name_part_length(const struct regex_parser *parser)
{
    static const char *const operators[] = { "++", "+", "->*", "*", "^", "||", "|=" };
    const char *text = parser->next;

    if (!strncmp(text, "()", 2) ||
        (!strncmp(text, "[]", 2) && text[2 + strcspn(text + 2, "[]")] != ']'))
        return 2;
    if (!strcmp(text, "operator|"))
        return strlen(text);
    for (size_t i = 0; !strncmp(text, "operator", 8) && i < SB_COUNT_OF(operators); i++)
        if (!strncmp(text + 8, operators[i], strlen(operators[i])))
            return 8 + strlen(operators[i]);
    return bracketed_name_length(parser);
}

static bool is_at_text(const struct regex_parser *parser)
{
    return parser->next < parser->text_end;
}

static bool is_at_repeat(const struct regex_parser *parser)
{
    const char *text = parser->next;

    return !is_at_text(parser) && *text &&
           (strchr("*+?", *text) || (*text == '{' && isdigit((unsigned char)text[1])));
}

static int parse_alternatives(struct regex_parser *parser);

/* NOLINTBEGIN(misc-no-recursion): the pattern's length bounds the depth. */
static int parse_atom(struct regex_parser *parser)
{
    struct sb_regex *regex = parser->regex;

    if (!is_at_text(parser))
        parser->text_end = parser->next + name_part_length(parser);
    if (is_at_text(parser)) {
        uint32_t code = sb_regex_take_character(&parser->next);

        return add_step(regex, SB_REGEX_AMONG, 0) ?: add_range(regex, code, code);
    }
    if (is_at_repeat(parser))
        return sb_fail(EINVAL, "a %c has nothing to repeat", *parser->next);
    if (take(parser, "(?:") || take(parser, "("))
        return parse_alternatives(parser)
                   ?: (take(parser, ")") ? 0 : sb_fail(EINVAL, "a ( is not closed"));
    if (take(parser, "["))
        return parse_brackets(parser);
    if (take(parser, "."))
        return add_step(regex, SB_REGEX_NOT_AMONG, 0);
    if (take(parser, "^"))
        return add_step(regex, SB_REGEX_AT_START, 0);
    if (take(parser, "$"))
        return add_step(regex, SB_REGEX_AT_END, 0);
    if (take(parser, "\\b"))
        return add_step(regex, SB_REGEX_AT_WORD_EDGE, 0);
    if (take(parser, "\\D") || take(parser, "\\S") || take(parser, "\\W"))
        return add_step(regex, SB_REGEX_NOT_AMONG, 0)
                   ?: add_ranges(regex, parser->next[-1] == 'D'   ? DIGITS
                                        : parser->next[-1] == 'S' ? SPACES
                                                                  : WORD);
    return add_step(regex, SB_REGEX_AMONG, 0) ?: parse_member(parser, false);
}

static int take_count(struct regex_parser *parser)
{
    char *end;
    long count = strtol(parser->next, &end, 10);

    parser->next = end;
    return (int)SB_MIN(count, SB_REGEX_MAX_STEPS + 1);
}

static int parse_counts(struct regex_parser *parser, int *least, int *most)
{
    char sign = *parser->next++;

    *least = sign == '+';
    *most = sign == '?' ? 1 : UNBOUNDED;
    if (sign != '{')
        return 0;
    *least = *most = take_count(parser);
    if (take(parser, ","))
        *most = isdigit((unsigned char)*parser->next) ? take_count(parser) : UNBOUNDED;
    if (!take(parser, "}"))
        return sb_fail(EINVAL, "a { is not closed");
    return *most == UNBOUNDED || *most >= *least ? 0 : sb_fail(EINVAL, "a {min,max} is reversed");
}

/* Replaces the steps from `start` on with copies of them: the required ones, then the optional. */
static int repeat(struct sb_regex *regex, size_t start, int least, int most)
{
    size_t length = regex->steps.count - start;
    bool loops = most == UNBOUNDED;
    int copies = loops ? least + 1 : most, error = 0;
    struct sb_regex_step *body = calloc(length + 1, sizeof *body);

    if (!body)
        return sb_fail_no_memory();
    memcpy(body, &regex->steps.items[start], length * sizeof *body);
    regex->steps.count = start;
    for (int i = 0; !error && i < copies; i++) {
        if (i >= least)
            error = add_step(regex, SB_REGEX_FORK, (int)length + 1 + loops);
        for (size_t j = 0; !error && j < length; j++)
            error = insert_step(regex, regex->steps.count, body[j]);
    }
    free(body);
    return error || !loops ? error : add_step(regex, SB_REGEX_JUMP, -(int)length - 1);
}

static bool is_at_end_of_alternative(const struct regex_parser *parser)
{
    return !is_at_text(parser) && strchr("|)", *parser->next);
}

static int parse_sequence(struct regex_parser *parser)
{
    int error = 0;

    if (is_at_end_of_alternative(parser))
        return sb_fail(EINVAL, "%s",
                       !*parser->next && parser->next > parser->start && parser->next[-1] == '('
                           ? "a ( is not closed"
                           : "an alternative is empty");
    while (!error && !is_at_end_of_alternative(parser)) {
        size_t start = parser->regex->steps.count;

        error = parse_atom(parser);
        for (int least, most; !error && is_at_repeat(parser);)
            error =
                parse_counts(parser, &least, &most) ?: repeat(parser->regex, start, least, most);
    }
    return error;
}

static int parse_alternatives(struct regex_parser *parser)
{
    struct sb_regex *regex = parser->regex;
    size_t start = regex->steps.count, jump;
    struct sb_regex_step fork = { .operation = SB_REGEX_FORK };
    int error = parse_sequence(parser);

    if (error || !take(parser, "|"))
        return error;
    jump = regex->steps.count + 1;
    fork.distance = (int32_t)(jump + 1 - start);
    error = insert_step(regex, start, fork)
                ?: add_step(regex, SB_REGEX_JUMP, 0) ?: parse_alternatives(parser);
    if (!error)
        regex->steps.items[jump].distance = (int32_t)(regex->steps.count - jump);
    return error;
}
/* NOLINTEND(misc-no-recursion) */

int sb_regex_create(const char *pattern, bool ignore_case, struct sb_regex **out)
{
    struct regex_parser parser = { .start = pattern, .next = pattern, .text_end = pattern };
    int error;

    if (strlen(pattern) > MAX_PATTERN_BYTES)
        return sb_fail(EINVAL, "it is longer than %d bytes", MAX_PATTERN_BYTES);
    parser.regex = calloc(1, sizeof *parser.regex);
    if (!parser.regex)
        return sb_fail_no_memory();
    parser.regex->ignore_case = ignore_case;
    error = parse_alternatives(&parser)
                ?: (*parser.next ? sb_fail(EINVAL, "a ) has no (") : 0)
                ?: add_step(parser.regex, SB_REGEX_MATCH, 0);
    if (error)
        sb_regex_destroy(parser.regex);
    else
        *out = parser.regex;
    return error;
}

void sb_regex_destroy(struct sb_regex *regex)
{
    if (!regex)
        return;
    free(regex->steps.items);
    free(regex->ranges.items);
    free(regex);
}
