#include "base/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Returns the length of the UTF-8 character at `text`, or 0 if it is invalid or NUL. The C
 * library's decoder depends on the locale, which belongs to the host program. */
static size_t decode(const char *text, size_t length, uint32_t *out)
{
    static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
    const unsigned char *bytes = (const unsigned char *)text;
    size_t size = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    uint32_t code = bytes[0] & (0x7fu >> size);

    if (bytes[0] < 0x80) {
        *out = bytes[0];
        return bytes[0] != 0;
    }
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || size > length)
        return 0;
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    *out = code;
    return code < smallest[size] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000) ? 0 : size;
}

size_t sb_text_valid_prefix(const char *text, size_t length)
{
    size_t valid = 0, size;
    uint32_t code;

    while (valid < length && (size = decode(text + valid, length - valid, &code)))
        valid += size;
    return valid;
}

size_t sb_text_make_valid(const char *text, size_t length, char *out)
{
    const char *end = text + length;
    char *next = out;

    while (text < end) {
        size_t valid = sb_text_valid_prefix(text, (size_t)(end - text));

        next = mempcpy(next, text, valid);
        text += valid;
        if (text < end)
            next += snprintf(next, SB_TEXT_ESCAPE_BYTES + 1, "\\x%02x", (unsigned char)*text++);
    }
    *next = '\0';
    return (size_t)(next - out);
}

/* C0 and C1 controls, line separators, and the marks that reorder the text around them. */
static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

/* Prints up to `columns` characters, or only counts them if there is no stream. */
static size_t print_columns(const char *text, size_t columns, FILE *stream)
{
    const char *end = text + strlen(text), *unprinted = text;
    size_t used = 0;

    while (text < end) {
        uint32_t code;
        size_t size = decode(text, (size_t)(end - text), &code);
        bool plain = size && !is_control(code);
        size_t width = plain ? 1 : SB_TEXT_ESCAPE_BYTES;

        if (width > columns - used)
            break;
        if (!plain && stream) {
            fwrite(unprinted, 1, (size_t)(text - unprinted), stream);
            fprintf(stream, "\\x%02x", (unsigned char)*text);
            unprinted = text + 1;
        }
        text += plain ? size : 1;
        used += width;
    }
    if (stream)
        fwrite(unprinted, 1, (size_t)(text - unprinted), stream);
    return used;
}

void sb_text_print(const char *text, FILE *stream)
{
    print_columns(text, SIZE_MAX, stream);
}

size_t sb_text_print_within(const char *text, size_t columns, FILE *stream)
{
    static const char more[] = "...";
    size_t used;

    if (columns < strlen(more) || print_columns(text, SIZE_MAX, NULL) <= columns)
        return print_columns(text, columns, stream);
    used = print_columns(text, columns - strlen(more), stream);
    fputs(more, stream);
    return used + strlen(more);
}
