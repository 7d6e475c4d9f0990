/* The subcommands. Each takes its own name as argv[0] and returns the exit status. */
#ifndef SB_CLI_COMMAND_H
#define SB_CLI_COMMAND_H

#include "base/complain.h"

enum { SB_EXIT_FAILURE = 1, SB_EXIT_USAGE = 2 };

#endif
