/* Reads lines of the form "outer;inner;leaf 12". */
#include "base/error.h"
#include "model/read.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Weights are read in millionths, since a few tools write fractions. */
enum { WEIGHT_SCALE = 1000000, WEIGHT_MAX_DIGITS = 18 };

struct folded_reader {
    struct sb_profile *profile;
    SB_ARRAY(uint32_t) location_of_name; /* by string; 0 until it is used */
    size_t line_number, lines_with_two_weights;
    int64_t carry; /* what rounding has left over */
};

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool parse_weight(const char *text, const char *end, int64_t *whole, int64_t *fraction)
{
    int sign = *text == '-' ? -1 : 1;
    const char *digits = text + (sign < 0);

    *whole = *fraction = 0;
    for (text = digits; text < end && is_digit(*text) && text - digits < WEIGHT_MAX_DIGITS; text++)
        *whole = *whole * 10 + sign * (*text - '0');
    if (text == digits)
        return false;
    if (text < end && *text == '.')
        for (int scale = WEIGHT_SCALE / 10; ++text < end && is_digit(*text); scale /= 10)
            *fraction += sign * scale * (*text - '0');
    return text == end;
}

static bool ends_in_weight(const char *start, const char *end)
{
    const char *space = memrchr(start, ' ', (size_t)(end - start));
    int64_t whole, fraction;

    return space && parse_weight(space + 1, end, &whole, &fraction);
}

static int intern_frame(struct folded_reader *reader, const char *name, size_t length,
                        uint32_t *out)
{
    struct sb_profile *profile = reader->profile;
    uint32_t string, *location;
    int error = sb_profile_intern_bytes(profile, name, length, &string);

    while (!error && reader->location_of_name.count <= string)
        error = SB_ARRAY_PUSH(&reader->location_of_name, 0);
    if (error)
        return error;
    location = &reader->location_of_name.items[string];
    if (!*location)
        error = sb_profile_intern_named_location(profile, 0, 0, sb_profile_text(profile, string),
                                                 location);
    *out = *location;
    return error;
}

static int intern_stack(struct folded_reader *reader, const char *text, const char *end,
                        uint32_t *out)
{
    int error = 0;

    *out = 0;
    while (!error && text < end) {
        const char *name_end = memchr(text, ';', (size_t)(end - text)) ?: end;
        uint32_t location;

        error = intern_frame(reader, text, (size_t)(name_end - text), &location)
                    ?: sb_profile_intern_stack(reader->profile, *out, location, out);
        text = name_end + (name_end < end);
    }
    return error;
}

static int fail_on_line(const struct folded_reader *reader)
{
    if (!reader->profile->samples.count)
        return sb_fail(EINVAL,
                       "it is neither pprof nor folded text: line %zu is not of the form "
                       "'outer;inner 12'",
                       reader->line_number);
    return sb_fail(EINVAL, "line %zu does not end in a space and a weight, as in 'outer;inner 12'",
                   reader->line_number);
}

static int read_line(struct folded_reader *reader, const char *line, const char *end)
{
    struct sb_sample sample = { .time_ns = SB_NO_TIME };
    const char *start = line, *weight_text;
    int64_t weight, fraction;

    while (start < end && is_blank(*start))
        start++;
    while (end > start && is_blank(end[-1]))
        end--;
    if (start == end || (*start == '#' && (start + 1 == end || is_blank(start[1]))))
        return 0;
    for (weight_text = end; weight_text > line && !is_blank(weight_text[-1]);)
        weight_text--;
    if (weight_text == line || !parse_weight(weight_text, end, &weight, &fraction))
        return fail_on_line(reader);
    for (end = weight_text; end > start && is_blank(end[-1]);)
        end--;

    reader->lines_with_two_weights += weight_text[-1] == ' ' && ends_in_weight(start, end);

    /* Rounding the running total keeps the sum right. */
    reader->carry += fraction;
    if (llabs(reader->carry) * 2 > WEIGHT_SCALE) {
        int64_t step = reader->carry > 0 ? 1 : -1;

        weight += step;
        reader->carry -= step * WEIGHT_SCALE;
    }
    return intern_stack(reader, start, end, &sample.stack)
               ?: sb_profile_add_sample(reader->profile, &sample, &weight);
}

static int read_lines(struct folded_reader *reader, const char *text, const char *end)
{
    /* Lines end in LF or CRLF, or in CR if there is no LF at all. */
    char newline = memchr(text, '\n', (size_t)(end - text)) ? '\n' : '\r';
    const struct sb_profile *profile = reader->profile;
    int error = 0;

    while (!error && text < end) {
        const char *line_end = memchr(text, newline, (size_t)(end - text)) ?: end;
        const char *next = line_end + (line_end < end);

        while (line_end > text && line_end[-1] == '\r')
            line_end--;
        reader->line_number++;
        error = read_line(reader, text, line_end);
        text = next;
    }
    if (!error && !profile->samples.count)
        return sb_fail(EINVAL, "it is empty: it has only blank lines and comments");
    if (!error && reader->lines_with_two_weights == profile->samples.count)
        return sb_fail(EINVAL,
                       "it is differential folded text, with two weights on each line; give the "
                       "two files that it was made from to `stackbeat diff`. (If all its stacks do "
                       "end in a number, put a tab before the weights.)");
    if (!error && reader->carry && (size_t)profile->magnitude < profile->samples.count)
        return sb_fail(EINVAL, "its weights are fractions too small to round; multiply them");
    return error;
}

int sb_folded_decode(const char *text, size_t length, struct sb_profile **out)
{
    struct folded_reader reader = { 0 };
    int error = sb_profile_create(&reader.profile)
                    ?: sb_profile_add_type(reader.profile, "samples", "count")
                    ?: read_lines(&reader, text, text + length);

    free(reader.location_of_name.items);
    if (error)
        sb_profile_destroy(reader.profile);
    else
        *out = reader.profile;
    return error;
}
