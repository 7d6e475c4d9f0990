/* Looks at a program before it is run, to see whether the agent can be preloaded into it.
 * Everything here is async-signal-safe and fit for a vfork() child. */
#ifndef SB_AGENT_PROTOCOL_PROGRAM_FILE_H
#define SB_AGENT_PROTOCOL_PROGRAM_FILE_H

#include "capture/protocol.h"

#include <limits.h>
#include <stdbool.h>

#ifdef __GLIBC__
enum { SB_LIBC_IS_GLIBC = true };
#else
enum { SB_LIBC_IS_GLIBC = false };
#endif

enum sb_program_kind {
    SB_PROGRAM_ENTERABLE, /* also whatever cannot be run at all */
    SB_PROGRAM_UNKNOWN,   /* it cannot be read, or is left to the shell; taken to be enterable */
    /* Enterable, but AddressSanitizer must be told to accept a library ahead of its own. */
    SB_PROGRAM_SANITIZED,
    SB_PROGRAM_STATIC,
    SB_PROGRAM_SETUID,
    SB_PROGRAM_OTHER_LIBC, /* for musl where this code is built for glibc, or the reverse */
    SB_PROGRAM_FOREIGN,    /* for another CPU, or a third C library or none */
    SB_PROGRAM_32_BIT,
    SB_PROGRAM_EMULATOR,     /* which would pass the agent on to its guest */
    SB_PROGRAM_OUT_OF_REACH, /* whatever it is, it could not load the agent or attach the ring */
};

static inline bool sb_program_is_enterable(enum sb_program_kind kind)
{
    return kind <= SB_PROGRAM_SANITIZED;
}

enum sb_obstacle sb_program_obstacle(enum sb_program_kind kind);

/* Follows #! lines. `folder` and `path` are as for openat(); an empty path is `folder` itself. */
enum sb_program_kind sb_program_inspect(int folder, const char *path);

/* The file that execvp() would run. Returns 0, -ENOENT or -EACCES. */
int sb_program_find(const char *name, char out[PATH_MAX]);

#endif
