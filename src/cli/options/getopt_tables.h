/* A command's options, in the form that getopt_long() takes. */
#ifndef SB_CLI_OPTIONS_GETOPT_TABLES_H
#define SB_CLI_OPTIONS_GETOPT_TABLES_H

#include "cli/options/table.h"

#include <getopt.h>

enum { SB_MAX_OPTIONS = 64 };

struct sb_getopt_tables {
    char letters[sizeof "+:" + 2 * SB_MAX_OPTIONS];
    struct option names[SB_MAX_OPTIONS + 1];
};

/* `mode` opens the letters: ":", "+:" or "-:". */
void sb_getopt_tables_init(struct sb_getopt_tables *tables, enum sb_command_id command,
                           const char *mode);

#endif
