/* The form in which the page holds its profile: numbers and texts one after another, in an element
 * that the browser does not interpret. web/reader.js reads them.
 *
 * A number is written in base 32, lowest digit first. Its last digit is a character from "?" to
 * "^", and the others from "_" to "~". A text is escaped as markup and ends at a newline. No "<"
 * can appear, so nothing in a profile can end the element. */
#ifndef SB_REPORT_FORMATS_HTML_STREAM_H
#define SB_REPORT_FORMATS_HTML_STREAM_H

#include "base/text.h"

#include <stdint.h>
#include <string.h>

struct sb_html_stream {
    FILE *file;
    FILE *text;         /* sb_markup_text_open(file) */
    size_t least_bytes; /* written so far, not counting escapes */
};

static inline void sb_html_put_number(struct sb_html_stream *stream, uint64_t value)
{
    enum { BASE = 32 };

    for (; value >= BASE; value /= BASE, stream->least_bytes++)
        putc_unlocked('_' + value % BASE, stream->file);
    putc_unlocked('?' + value, stream->file);
    stream->least_bytes++;
}

/* 0, -1, 1, -2 and so on are written as 0, 1, 2, 3. */
static inline void sb_html_put_signed(struct sb_html_stream *stream, int64_t value)
{
    sb_html_put_number(stream, value < 0 ? ~((uint64_t)value << 1) : (uint64_t)value << 1);
}

static inline void sb_html_put_text(struct sb_html_stream *stream, const char *text)
{
    sb_text_print(text, stream->text);
    putc_unlocked('\n', stream->file);
    stream->least_bytes += strlen(text) + 1;
}

#endif
