/* The command's private files: the agent, and the parts that link heavy libraries. */
#ifndef SB_BASE_COMPANION_H
#define SB_BASE_COMPANION_H

#include <limits.h>

/* Looks beside the executable, as in a build tree, and then in ../lib/stackbeat/. */
int sb_companion_path(const char *name, char out[PATH_MAX]);

#endif
