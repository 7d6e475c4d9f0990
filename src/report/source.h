/* The text of the source files that a profile names. */
#ifndef SB_REPORT_SOURCE_H
#define SB_REPORT_SOURCE_H

#include "model/profile.h"

/* Line n is lines.items[n - 1], without its line ending. It may hold any bytes but NUL. */
struct sb_source_file {
    SB_ARRAY(char *) lines;
    char *text;
    int64_t changed_unix_ns; /* when this file was last written or put in place */
};

/* If there is a `folder`, looks first for `path` under it, dropping the path's leading folders one
 * by one; then for `path` itself. Reads only regular files, of at most 64 MiB.
 * Release with sb_source_deinit(), even after a failure. Failure: -ENOENT or -ENOMEM. */
int sb_source_read(struct sb_source_file *source, const char *path, const char *folder);
void sb_source_deinit(struct sb_source_file *source);

/* Whether the file was written or replaced after the recording began, so that weights may be beside
 * the wrong lines. False if the file was not found, or the profile has no date. */
bool sb_source_is_newer(const struct sb_source_file *source, const struct sb_profile *profile);

#endif
