/* Reads the input as a process's arguments. Whatever precedes it, a password must be masked. */
#include "engine/command_line.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char last[] = "\0--password=hunter2";
    char *arguments = malloc(size + sizeof last), *text;

    free(sb_command_line_text((const char *)data, size));
    memcpy(mempcpy(arguments, data, size), last, sizeof last);
    text = sb_command_line_text(arguments, size + sizeof last);
    if (strcmp(text + strlen(text) - strlen("***"), "***") != 0)
        abort();
    free(text);
    free(arguments);
    return 0;
}
