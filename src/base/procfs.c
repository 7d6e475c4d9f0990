#include "base/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

struct path {
    char text[96];
};

static struct path path_of(int pid, uint32_t tid, const char *name)
{
    struct path path;
    char process[16] = "self";

    if (pid)
        snprintf(process, sizeof process, "%d", pid);
    if (tid)
        snprintf(path.text, sizeof path.text, "/proc/%s/task/%u/%s", process, tid, name);
    else
        snprintf(path.text, sizeof path.text, "/proc/%s/%s", process, name);
    return path;
}

static int last_failure(void)
{
    return errno == ENOENT ? -ESRCH : -errno;
}

int sb_procfs_open(int pid, uint32_t tid, const char *name)
{
    int descriptor = open(path_of(pid, tid, name).text, O_RDONLY | O_CLOEXEC);

    return descriptor < 0 ? last_failure() : descriptor;
}

int sb_procfs_reread(int descriptor, char *text, size_t size)
{
    ssize_t length = pread(descriptor, text, size - 1, 0);

    if (length < 0)
        return last_failure();
    if (length > 0 && text[length - 1] == '\n')
        length--;
    text[length] = '\0';
    return 0;
}

int sb_procfs_read(int pid, uint32_t tid, const char *name, char *text, size_t size)
{
    int descriptor = sb_procfs_open(pid, tid, name);

    if (descriptor < 0)
        return descriptor;
    int result = sb_procfs_reread(descriptor, text, size);
    close(descriptor);
    return result;
}

static int compare_ids(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

    return (a > b) - (a < b);
}

int sb_procfs_list_threads(int pid, sb_id_list *out)
{
    DIR *folder = opendir(path_of(pid, 0, "task").text);
    int result = 0;

    out->count = 0;
    if (!folder)
        return last_failure();
    for (const struct dirent *entry; result == 0 && (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            result = SB_ARRAY_PUSH(out, (uint32_t)strtoul(entry->d_name, NULL, 10));
    closedir(folder);
    if (result < 0)
        return result;
    if (out->count == 0)
        return -ESRCH;
    qsort(out->items, out->count, sizeof *out->items, compare_ids);
    return 0;
}

int sb_procfs_count_threads(int pid)
{
    struct stat status;

    if (stat(path_of(pid, 0, "task").text, &status) < 0)
        return last_failure();
    /* The folder has a link for each thread, besides "." and "..". */
    return (int)status.st_nlink - 2;
}

/* A line is "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH". */
static bool parse_mapping(char *line, struct sb_procfs_mapping *out)
{
    char *cursor;

    line[strcspn(line, "\n")] = '\0';
    out->start = strtoull(line, &cursor, 16);
    if (*cursor != '-')
        return false;
    out->end = strtoull(cursor + 1, &cursor, 16);
    if (strnlen(cursor, 5) < 5)
        return false;
    out->writable = cursor[2] == 'w';
    out->executable = cursor[3] == 'x';
    out->file_offset = strtoull(cursor + 5, &cursor, 16);
    unsigned device_major = (unsigned)strtoul(cursor, &cursor, 16);
    if (*cursor != ':')
        return false;
    unsigned device_minor = (unsigned)strtoul(cursor + 1, &cursor, 16);
    out->device = makedev(device_major, device_minor);
    out->inode = strtoull(cursor, &cursor, 10);
    out->path = cursor + strspn(cursor, " ");
    return true;
}

int sb_procfs_visit_mappings(int pid, uint32_t tid,
                             int (*visit)(const struct sb_procfs_mapping *mapping, void *context),
                             void *context)
{
    FILE *file = fopen(path_of(pid, tid, "maps").text, "re");
    char *line = NULL;
    size_t capacity = 0;
    int result = 0;

    if (!file)
        return last_failure();
    while (result == 0 && getline(&line, &capacity, file) > 0) {
        struct sb_procfs_mapping mapping;

        if (parse_mapping(line, &mapping))
            result = visit(&mapping, context);
    }
    if (result == 0 && !feof(file))
        result = last_failure();
    free(line);
    fclose(file);
    return result;
}
