#include "modules/proc_maps.h"

#include "base/error.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

const char *sb_proc_path(char *out, int pid, const char *format, ...)
{
    int length = pid ? snprintf(out, PATH_MAX, "/proc/%d/", pid)
                     : snprintf(out, PATH_MAX, "/proc/thread-self/");
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(out + length, (size_t)(PATH_MAX - length), format, arguments);
    va_end(arguments);
    return out;
}

void sb_path_strip_deleted(char *path)
{
    static const char mark[] = " (deleted)";
    size_t length = strlen(path);

    if (length >= sizeof mark && strcmp(path + length - strlen(mark), mark) == 0)
        path[length - strlen(mark)] = '\0';
}

static int add_region(const struct sb_procfs_mapping *mapping, void *context)
{
    struct sb_proc_maps *maps = context;
    const bool has_path = mapping->path[0] == '/' || strcmp(mapping->path, "[vdso]") == 0;
    char *path;

    if (!has_path && !mapping->executable)
        return 0;
    if (SB_ARRAY_RESERVE(&maps->regions, 1) != 0 || !(path = strdup(has_path ? mapping->path : "")))
        return -ENOMEM;
    sb_path_strip_deleted(path);
    maps->regions.items[maps->regions.count] = *mapping;
    maps->regions.items[maps->regions.count++].path = path;
    return 0;
}

int sb_proc_maps_init(struct sb_proc_maps *maps, int pid)
{
    *maps = (struct sb_proc_maps){ 0 };

    int error = sb_procfs_visit_mappings(pid, 0, add_region, maps);

    /* Once the main thread has exited, only the other threads have maps. */
    if (pid == 0 && error != -ENOMEM && maps->regions.count == 0)
        error = sb_procfs_visit_mappings(0, (uint32_t)syscall(SYS_gettid), add_region, maps);
    if (!error)
        return 0;
    sb_proc_maps_deinit(maps);
    return sb_fail(-error, "cannot read the maps of process %d: %s", pid ? pid : getpid(),
                   strerror(-error));
}

void sb_proc_maps_deinit(struct sb_proc_maps *maps)
{
    for (size_t i = 0; i < maps->regions.count; i++)
        free((char *)maps->regions.items[i].path);
    free(maps->regions.items);
    *maps = (struct sb_proc_maps){ 0 };
}

const struct sb_procfs_mapping *sb_proc_maps_find(const struct sb_proc_maps *maps, uint64_t address)
{
    for (size_t i = 0; i < maps->regions.count; i++)
        if (maps->regions.items[i].start <= address && address < maps->regions.items[i].end)
            return maps->regions.items[i].path[0] ? &maps->regions.items[i] : NULL;
    return NULL;
}

bool sb_path_is_anonymous(const char *path)
{
    static const char *const prefixes[] = { "/memfd:", "/dev/zero", "/SYSV", "/anon_hugepage" };

    for (size_t i = 0; i < SB_COUNT_OF(prefixes); i++)
        if (strncmp(path, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return path[0] == '\0';
}
