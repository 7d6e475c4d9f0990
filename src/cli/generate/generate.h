/* Each of these prints a file from the table of options. They run while stackbeat is built. */
#ifndef SB_CLI_GENERATE_GENERATE_H
#define SB_CLI_GENERATE_GENERATE_H

#include "cli/options/table.h"

#include <string.h>

/* Copies standard input, with the lines @SYNOPSIS@ and @COMMANDS@ filled in. */
void sb_generate_manual(void);

void sb_generate_bash_completion(void);
void sb_generate_zsh_completion(void);

static inline bool sb_option_takes(const struct sb_option *option, const char *value)
{
    return option->value && strcmp(option->value, value) == 0;
}

#endif
