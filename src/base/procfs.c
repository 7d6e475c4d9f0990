#include "base/procfs.h"

#include "base/clock.h"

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

int sb_compare_ids(const void *left, const void *right)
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
    qsort(out->items, out->count, sizeof *out->items, sb_compare_ids);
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

int sb_procfs_read_number(int pid, uint32_t tid, const char *name, const char *key, int base,
                          uint64_t *out)
{
    FILE *file = fopen(path_of(pid, tid, name).text, "re");
    size_t key_length = strlen(key);
    char line[256];
    int result = -ENODATA;

    if (!file)
        return last_failure();
    while (result < 0 && fgets(line, sizeof line, file)) {
        if (strncmp(line, key, key_length) == 0 && line[key_length] == ':') {
            *out = strtoull(line + key_length + 1, NULL, base);
            result = 0;
        }
    }
    fclose(file);
    return result;
}

int sb_procfs_read_stat(int pid, uint32_t tid, struct sb_procfs_stat *out)
{
    /* Fields, as proc(5) numbers them. */
    enum {
        PARENT = 4,
        FLAGS = 9,
        CHILD_USER = 16,
        CHILD_SYSTEM,
        BIRTH = 22,
        CODE_START = 26,
        CODE_END,
        STACK_START
    };
    enum { KERNEL_THREAD_FLAG = 0x200000 };
    uint64_t fields[STACK_START + 1];
    char text[1024];
    int result = sb_procfs_read(pid, tid, "stat", text, sizeof text);

    if (result < 0)
        return result;
    /* The name is in parentheses, and may hold some of its own. */
    char *name = strchr(text, '('), *cursor = strrchr(text, ')');
    if (!name || !cursor || cursor < name || strnlen(cursor, 3) < 3)
        return -ESRCH;
    *out = (struct sb_procfs_stat){ .state = cursor[2] };
    memcpy(out->name, name + 1, SB_MIN((size_t)(cursor - name - 1), sizeof out->name - 1));
    cursor += 3;
    for (int i = PARENT; i <= STACK_START; i++)
        fields[i] = strtoull(cursor, &cursor, 10);
    out->parent_pid = (int)fields[PARENT];
    out->is_kernel_thread = fields[FLAGS] & KERNEL_THREAD_FLAG;
    uint64_t tick_ns = SB_NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
    out->children_cpu_ns = (fields[CHILD_USER] + fields[CHILD_SYSTEM]) * tick_ns;
    out->birth_ns = fields[BIRTH] * tick_ns;
    out->code_start = fields[CODE_START];
    out->code_end = fields[CODE_END];
    out->stack_start = fields[STACK_START];
    return 0;
}

int sb_procfs_list_children(int pid, uint32_t tid, sb_id_list *out)
{
    FILE *file = fopen(path_of(pid, tid, "children").text, "re");
    int result = 0;

    out->count = 0;
    if (!file)
        return last_failure();
    for (uint32_t child; result == 0 && fscanf(file, "%u", &child) == 1;)
        result = SB_ARRAY_PUSH(out, child);
    fclose(file);
    return result;
}

void sb_procfs_append_children(int pid, sb_id_list *out)
{
    sb_id_list threads = { 0 }, children = { 0 };

    sb_procfs_list_threads(pid, &threads);
    for (size_t i = 0; i < threads.count; i++) {
        sb_procfs_list_children(pid, threads.items[i], &children);
        for (size_t k = 0; k < children.count; k++)
            SB_ARRAY_PUSH(out, children.items[k]);
    }
    free(threads.items);
    free(children.items);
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
    out->is_shared = cursor[4] == 's';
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
