#include "report/formats/markup.h"

#include <stdbool.h>
#include <string.h>

/* U+FFFE and U+FFFF are valid UTF-8, but make an XML file unreadable. */
static bool starts_noncharacter(const char *bytes, size_t size)
{
    return size >= 3 && (!memcmp(bytes, "\xef\xbf\xbe", 3) || !memcmp(bytes, "\xef\xbf\xbf", 3));
}

static ssize_t write_escaped(void *stream, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '<') {
            fputs("&lt;", stream);
        } else if (bytes[i] == '>') {
            fputs("&gt;", stream);
        } else if (bytes[i] == '&') {
            fputs("&amp;", stream);
        } else if (starts_noncharacter(bytes + i, size - i)) {
            fputs("\uFFFD", stream);
            i += 2;
        } else {
            putc_unlocked(bytes[i], (FILE *)stream);
        }
    }
    return (ssize_t)size;
}

FILE *sb_markup_text_open(FILE *stream)
{
    FILE *text = fopencookie(stream, "w", (cookie_io_functions_t){ .write = write_escaped });

    if (text)
        setvbuf(text, NULL, _IONBF, 0);
    return text;
}
