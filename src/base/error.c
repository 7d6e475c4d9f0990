#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static __thread char last_error[512];

int sb_fail(int error, const char *format, ...)
{
    char sentence[sizeof last_error];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    memcpy(last_error, sentence, strlen(sentence) + 1);
    return -error;
}

int sb_fail_no_memory(void)
{
    return sb_fail(ENOMEM, "out of memory");
}

const char *sb_last_error(void)
{
    return last_error;
}

int sb_fail_null(const char *what)
{
    sb_fail(EINVAL, "%s is NULL", what);
    return -EINVAL;
}
