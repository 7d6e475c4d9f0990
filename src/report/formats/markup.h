/* Puts other people's text into HTML or SVG. */
#ifndef SB_REPORT_FORMATS_MARKUP_H
#define SB_REPORT_FORMATS_MARKUP_H

#include <stdio.h>

/* Opens an unbuffered stream that passes text on to `stream` with "<", ">" and "&" as entities.
 * Write to it with sb_text_print(), which deals with control characters. The result is not safe
 * in an attribute. Close it with fclose(), which leaves `stream` open.
 * Failure: NULL, without memory. */
FILE *sb_markup_text_open(FILE *stream);

#endif
