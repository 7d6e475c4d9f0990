/* Fetches debug files from the debuginfod servers in $DEBUGINFOD_URLS. */
#ifndef SB_SYMBOLS_READER_DOWNLOAD_H
#define SB_SYMBOLS_READER_DOWNLOAD_H

#include "symbols/reader/search.h"

/* Returns a path in the client's cache, to be freed, or NULL. Shows its progress on stderr. */
char *sb_download_debug_file(struct sb_search *search, const char *build_id,
                             char out_warning[SB_WARNING_BYTES]);

#endif
