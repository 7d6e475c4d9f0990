#include "base/companion.h"

#include "base/array.h"
#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

int sb_companion_path(const char *name, char out[PATH_MAX])
{
    static const char *const folders[] = { ".", "../lib/stackbeat" };
    char folder[PATH_MAX], candidate[2 * PATH_MAX];

    /* The second name serves where /proc is not mounted. */
    if (!realpath("/proc/self/exe", folder) &&
        !realpath((const char *)getauxval(AT_EXECFN), folder))
        return sb_fail(errno, "cannot find this program's own folder: %s", strerror(errno));
    *strrchr(folder, '/') = '\0';
    for (size_t i = 0; i < SB_COUNT_OF(folders); i++) {
        snprintf(candidate, sizeof candidate, "%s/%s/%s", folder, folders[i], name);
        if (realpath(candidate, out))
            return 0;
    }
    return sb_fail(ENOENT, "%s is in neither %s nor %s/../lib/stackbeat; install stackbeat again",
                   name, folder, folder);
}
