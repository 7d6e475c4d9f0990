#include "base/error.h"
#include "symbols/client/symbolizer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

int sb_symbolizer_check(const struct sb_symbolizer_options *options)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    struct stat status;

    for (size_t i = 0; i < options->debug_dirs.count; i++) {
        int error = stat(options->debug_dirs.items[i], &status) < 0 ? errno
                    : S_ISDIR(status.st_mode)                       ? 0
                                                                    : ENOTDIR;

        if (error)
            return sb_fail(error, "cannot look for debug files in %s: %s",
                           options->debug_dirs.items[i], strerror(error));
    }
    if (options->debuginfod && (!servers || !servers[strspn(servers, " ")]))
        return sb_fail(EINVAL, "--debuginfod needs a server: set DEBUGINFOD_URLS, for example to "
                               "https://debuginfod.debian.net");
    return 0;
}
