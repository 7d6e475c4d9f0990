/* The options that say where debug files are, which `record` and `symbolize` share. */
#ifndef SB_CLI_DEBUG_OPTIONS_H
#define SB_CLI_DEBUG_OPTIONS_H

#include "symbols/client/symbolizer.h"

enum { SB_OPTION_DEBUG_DIR = 1024, SB_OPTION_DEBUGINFOD, SB_OPTION_LIST_DEBUG_FILES };

// clang-format off
#define SB_DEBUG_LONG_OPTIONS                                       \
    { "debug-dir", required_argument, NULL, SB_OPTION_DEBUG_DIR },  \
    { "debuginfod", no_argument, NULL, SB_OPTION_DEBUGINFOD },      \
    { "list-debug-files", no_argument, NULL, SB_OPTION_LIST_DEBUG_FILES }
// clang-format on

#define SB_DEBUG_OPTIONS_HELP                                                                  \
    "      --debug-dir DIR also look for debug files anywhere under DIR; may be repeated\n"    \
    "      --debuginfod    download missing debug files from the servers in DEBUGINFOD_URLS\n" \
    "      --list-debug-files\n"                                                               \
    "                      print each place where a debug file is looked for\n"

/* `option` is one of the three. Release the result with free(options->debug_dirs.items). */
static inline int sb_debug_option_apply(int option, const char *value,
                                        struct sb_symbolizer_options *options)
{
    options->debuginfod |= option == SB_OPTION_DEBUGINFOD;
    options->list_files |= option == SB_OPTION_LIST_DEBUG_FILES;
    return option == SB_OPTION_DEBUG_DIR ? SB_ARRAY_PUSH(&options->debug_dirs, value) : 0;
}

#endif
