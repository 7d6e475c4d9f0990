#ifndef SB_CLI_OPTIONS_HELP_H
#define SB_CLI_OPTIONS_HELP_H

#include "cli/options/table.h"

/* Prints a command's --help on standard output. */
void sb_help_print(enum sb_command_id command);

#endif
