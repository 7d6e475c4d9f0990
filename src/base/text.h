/* Keeps other people's text (symbols, thread names, paths) from being anything but text. */
#ifndef SB_BASE_TEXT_H
#define SB_BASE_TEXT_H

#include <stddef.h>
#include <stdio.h>

/* Escaping turns one byte into at most this many. */
enum { SB_TEXT_ESCAPE_BYTES = 4 };

/* How many of the first bytes are valid UTF-8 with no NUL. */
size_t sb_text_valid_prefix(const char *text, size_t length);

/* Copies the text with each NUL and each byte of invalid UTF-8 spelled \xNN, and terminates it.
 * `out` holds length * SB_TEXT_ESCAPE_BYTES + 1 bytes. Returns the new length. */
size_t sb_text_make_valid(const char *text, size_t length, char *out);

/* Prints the text with control characters and invalid UTF-8 spelled \xNN, so that it stays on its
 * line and sends no command to a terminal. */
void sb_text_print(const char *text, FILE *stream);

/* The same within `columns` characters; a longer text ends in "...". Returns how many it printed.
 */
size_t sb_text_print_within(const char *text, size_t columns, FILE *stream);

#endif
