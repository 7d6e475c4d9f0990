#include "base/complain.h"

#include "base/text.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

void sb_complain(const char *format, ...)
{
    char line[2 * PATH_MAX], escaped[sizeof line * SB_TEXT_ESCAPE_BYTES + 1] = "";
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    /* One write, so that the line stays whole beside the program's own. */
    FILE *stream = fmemopen(escaped, sizeof escaped, "w");
    if (stream) {
        sb_text_print(line, stream);
        fclose(stream);
    }
    fprintf(stderr, "stackbeat: %s\n", stream ? escaped : "out of memory");
}
