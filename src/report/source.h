/* The text of the source files that a profile names. */
#ifndef SB_REPORT_SOURCE_H
#define SB_REPORT_SOURCE_H

#include "base/array.h"

/* Line n is lines.items[n - 1], without its line ending. It may hold any bytes but NUL. */
struct sb_source {
    SB_ARRAY(char *) lines;
    char *text;
};

/* If there is a `folder`, looks first for `path` under it, dropping the path's leading folders one
 * by one; then for `path` itself. Reads only regular files, of at most 64 MiB.
 * Release with sb_source_deinit(), even after a failure. Failure: -ENOENT or -ENOMEM. */
int sb_source_read(struct sb_source *source, const char *path, const char *folder);
void sb_source_deinit(struct sb_source *source);

#endif
