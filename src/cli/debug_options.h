/* The options that say where debug files are, which several commands share. */
#ifndef SB_CLI_DEBUG_OPTIONS_H
#define SB_CLI_DEBUG_OPTIONS_H

#include "cli/options/table.h"
#include "symbols/client/symbolizer.h"

/* `option` is one of those three. Release the result with free(options->debug_dirs.items). */
static inline int sb_debug_option_apply(int option, const char *value,
                                        struct sb_symbolizer_options *options)
{
    options->debuginfod |= option == SB_OPTION_DEBUGINFOD;
    options->list_files |= option == SB_OPTION_LIST_DEBUG_FILES;
    return option == SB_OPTION_DEBUG_DIR ? SB_ARRAY_PUSH(&options->debug_dirs, value) : 0;
}

#endif
