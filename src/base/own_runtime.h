/* The portable archive carries a C library and a loader for its own programs. A static launcher
 * starts each through that loader, which is then what /proc/self/exe names. */
#ifndef SB_BASE_OWN_RUNTIME_H
#define SB_BASE_OWN_RUNTIME_H

#include <limits.h>
#include <stdbool.h>

/* The loader's file has this name, as the kernel gives that to the process. */
#define SB_RUNTIME_LOADER_FILE "stackbeat"
#define SB_RUNTIME_COMMAND_FILE "stackbeat.bin"

/* The loader's variables are meant for the system's C library and the profiled program, so the
 * launcher puts this before their names. */
#define SB_RUNTIME_HIDDEN_PREFIX "STACKBEAT_HIDDEN_"

bool sb_runtime_is_own(void);

/* Undoes the launcher's changes to the environment, and keeps the system's plugins out of the
 * carried C library. It does nothing in an ordinary installation. Call it first. */
void sb_runtime_enter(void);

/* The file of trusted certificates, or NULL for libcurl's own choice. It may be in `buffer`. */
const char *sb_runtime_certificates(char buffer[PATH_MAX]);

#endif
