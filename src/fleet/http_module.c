#include "fleet/http_module.h"

#include "base/companion.h"
#include "base/error.h"

#include <dlfcn.h>
#include <errno.h>
#include <stddef.h>

const void *sb_http_module_load(const char *file)
{
    char path[PATH_MAX];

    if (sb_companion_path(file, path) < 0)
        return NULL;
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    const void *interface = library ? dlsym(library, "sb_http_module") : NULL;
    if (!interface)
        sb_fail(ELIBACC, "cannot load %s: %s", path, dlerror());
    return interface;
}
