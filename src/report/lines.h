/* A function's source, with the weight of each line. */
#ifndef SB_REPORT_LINES_H
#define SB_REPORT_LINES_H

#include "model/profile.h"

#include <stdio.h>

/* `name` is a function's whole name, or that without its parameters, template arguments or leading
 * scopes. Every function that it fits is printed. `source_folder` is for sb_source_read().
 * Failure: -ENOENT if there is no such function, or it has no line numbers. */
int sb_lines_print(const struct sb_profile *profile, const char *name, const char *source_folder,
                   FILE *stream);

#endif
