/* Loads builds of plugin.c. The hosts find plugin_a.so and plugin_b.so in their folder. */
#ifndef SB_TESTS_PLUGIN_H
#define SB_TESTS_PLUGIN_H

#include "host.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/sendfile.h>

struct plugin {
    void *handle;
    double (*work)(double ms);
};

static inline struct plugin load_plugin(const char *path)
{
    void *handle = dlopen(path, RTLD_NOW);

    CHECK(handle);
    double (**work)(double) = dlsym(handle, "plugin_work");

    CHECK(work);
    return (struct plugin){ handle, *work };
}

/* Loads a new copy of the file, which exists only in memory. */
static inline struct plugin load_plugin_copy(const char *path)
{
    int file = open(path, O_RDONLY), copy = memfd_create("plugin", MFD_CLOEXEC);
    char copy_path[64];

    CHECK(file >= 0 && copy >= 0 && sendfile(copy, file, NULL, 1 << 30) > 0);
    close(file);
    snprintf(copy_path, sizeof copy_path, "/proc/self/fd/%d", copy);
    return load_plugin(copy_path);
}

#endif
