#include "agent/protocol/twin.h"

#include "capture/cpu.h"

#include <fcntl.h>
#include <paths.h>
#include <string.h>
#include <unistd.h>

#ifdef __x86_64__
#define GLIBC_LOADER "/lib64/ld-linux-x86-64.so.2"
#else
#define GLIBC_LOADER "/lib/ld-linux-aarch64.so.1"
#endif

char *sb_twin_write_path(char *out, const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const size_t musl_bytes = strlen(SB_MUSL_FOLDER);
    char *end = mempcpy(out, path, (size_t)(name - path));

    if (SB_LIBC_IS_GLIBC)
        end = stpcpy(end, SB_MUSL_FOLDER);
    else if ((size_t)(end - out) >= musl_bytes &&
             memcmp(end - musl_bytes, SB_MUSL_FOLDER, musl_bytes) == 0)
        end -= musl_bytes;
    return stpcpy(end, name);
}

static bool is_readable(const char *path)
{
    return SB_SYSCALL(SYS_faccessat, AT_FDCWD, path, R_OK) == 0;
}

/* Kept out of line, so that its buffer is on the stack only for a moment. */
__attribute__((noinline)) static bool has_twin(const char *path)
{
    size_t size_bytes = strlen(path) + sizeof SB_MUSL_FOLDER;
    char twin[size_bytes];

    sb_twin_write_path(twin, path);
    return strcmp(twin, path) != 0 && is_readable(twin);
}

/* The shell tells, unless it is static. Alpine may have a stand-in for glibc's loader. */
static bool system_has_other_libc(void)
{
    enum sb_program_kind shell = sb_program_inspect(AT_FDCWD, _PATH_BSHELL);

    if (shell == SB_PROGRAM_OTHER_LIBC)
        return true;
    if (shell == SB_PROGRAM_ENTERABLE && is_readable(_PATH_BSHELL))
        return false;
    return is_readable(GLIBC_LOADER) != SB_LIBC_IS_GLIBC;
}

bool sb_twin_choose(const char *agent_path, enum sb_program_kind *kind)
{
    /* These pass the agent on to programs that cannot be seen from here. */
    if (*kind == SB_PROGRAM_STATIC || *kind == SB_PROGRAM_UNKNOWN)
        return has_twin(agent_path) && system_has_other_libc();
    if (*kind != SB_PROGRAM_OTHER_LIBC || !has_twin(agent_path))
        return false;
    *kind = SB_PROGRAM_ENTERABLE;
    return true;
}
