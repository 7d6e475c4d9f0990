/* A process's arguments as the text of its label "command", without what looks like a credential.
 * docs/record.md lists the forms that are masked. */
#ifndef SB_ENGINE_COMMAND_LINE_H
#define SB_ENGINE_COMMAND_LINE_H

#include <stddef.h>

/* `arguments` each end in NUL, as in /proc/PID/cmdline; if the last does not, the list was cut.
 * Returns NULL if they are all empty or memory is short. Release with free(). */
char *sb_command_line_text(const char *arguments, size_t size_bytes);

#endif
