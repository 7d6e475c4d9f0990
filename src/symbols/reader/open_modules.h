/* The modules that the reader has loaded, kept from one request to the next. */
#ifndef SB_SYMBOLS_READER_OPEN_MODULES_H
#define SB_SYMBOLS_READER_OPEN_MODULES_H

#include "symbols/reader/module_files.h"

/* Takes over `descriptor`, which may be -1. The result is valid until the next call here. */
struct sb_module_files *sb_open_modules_get(const struct sb_search_options *options,
                                            const struct sb_name_request *request, int descriptor);

/* Closes the modules whose files have been deleted and are no longer asked about, which frees their
 * room on the disk. Returns whether a later sweep may find more. */
bool sb_open_modules_sweep(void);

#endif
