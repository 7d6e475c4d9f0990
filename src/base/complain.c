#include "base/complain.h"

#include "base/text.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

void sb_complain(const char *format, ...)
{
    char line[2 * PATH_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fputs("stackbeat: ", stderr);
    sb_text_print(line, stderr);
    fputc('\n', stderr);
}
