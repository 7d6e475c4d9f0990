/* An installation may have the preloaded objects twice: glibc's in a folder, and musl's in musl/
 * under it. Those for the C library that this code is not built for are the twins.
 * Everything here is async-signal-safe and fit for a vfork() child. */
#ifndef SB_AGENT_PROTOCOL_TWIN_H
#define SB_AGENT_PROTOCOL_TWIN_H

#include "agent/protocol/program_file.h"

#define SB_MUSL_FOLDER "musl/"

/* Writes the path of an object's twin, which is at most SB_MUSL_FOLDER longer. Returns its end. */
char *sb_twin_write_path(char *out, const char *path);

/* Whether a program of this kind gets the twins. One of the other C library is then enterable. */
bool sb_twin_choose(const char *agent_path, enum sb_program_kind *kind);

#endif
