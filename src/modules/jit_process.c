#include "modules/jit_process.h"

#include "base/clock.h"
#include "base/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DUMP_SEARCH_INTERVAL_NS SB_NS_PER_S
/* File times and process start times are both coarse. */
#define CLOCK_SLACK_NS (20 * SB_NS_PER_MS)

enum { ROOT_BYTES = 32 };

static void spell_root(const struct sb_jit_process *process, char out[ROOT_BYTES])
{
    out[0] = '\0';
    if (process->pid != 0 && process->ended_ns == 0)
        snprintf(out, ROOT_BYTES, "/proc/%u/root", process->pid);
}

/* The number in column `index` of a line of a status file, or in its last column if it has fewer.
 */
static uint64_t column(const char *line, int index)
{
    const char *start = line;

    for (int i = 0; i < index; i++) {
        line += strcspn(line, " \t\n");
        if (*line == '\n' || *line == '\0')
            break;
        start = ++line;
    }
    return strtoull(start, NULL, 10);
}

/* An exec would have given the child a stack and code of its own, at other addresses. */
static bool is_copy_of(const struct sb_procfs_stat *child, int parent_pid)
{
    struct sb_procfs_stat parent;

    return child->stack_start != 0 && parent_pid > 0 &&
           sb_procfs_read_stat(parent_pid, 0, &parent) == 0 &&
           parent.stack_start == child->stack_start && parent.code_start == child->code_start;
}

static void read_stat(struct sb_jit_process *process)
{
    struct sb_procfs_stat stat;

    if (sb_procfs_read_stat((int)process->pid, 0, &stat) < 0)
        return;
    uint64_t now_ns = sb_now_ns(), age_ns = sb_clock_ns(CLOCK_BOOTTIME) - stat.birth_ns;

    process->start_ns = now_ns - SB_MIN(age_ns, now_ns);
    if (process->pid != 0 && is_copy_of(&stat, stat.parent_pid))
        process->forked_from = (uint32_t)stat.parent_pid;
}

static void read_status(struct sb_jit_process *process)
{
    char text[4096];
    const char *line;

    if (sb_procfs_read((int)process->pid, 0, "status", text, sizeof text) < 0)
        return;
    if ((line = strstr(text, "\nUid:")))
        process->user = (uid_t)column(line + 1, 2);
    if ((line = strstr(text, "\nNSpid:")))
        process->inner_pid = (uint32_t)column(line + 1, INT_MAX);
}

void sb_jit_process_init(struct sb_jit_process *process, uint32_t pid, uint64_t earliest_start_ns)
{
    char path[ROOT_BYTES + sizeof "/tmp"];
    struct stat ours, theirs;

    *process = (struct sb_jit_process){ .pid = pid,
                                        .inner_pid = pid ? pid : (uint32_t)getpid(),
                                        .user = geteuid(),
                                        .start_ns = earliest_start_ns };
    for (int format = 0; format < SB_JIT_FORMAT_COUNT; format++)
        process->sources[format] =
            (struct sb_jit_source){ .file.format = format, .descriptor = -1 };
    read_stat(process);
    read_status(process);
    spell_root(process, path);
    process->has_own_tmp = stat(strcat(path, "/tmp"), &theirs) == 0 && stat("/tmp", &ours) == 0 &&
                           (ours.st_dev != theirs.st_dev || ours.st_ino != theirs.st_ino);
}

static void close_source(struct sb_jit_source *source)
{
    if (source->descriptor >= 0)
        close(source->descriptor);
    source->descriptor = -1;
}

void sb_jit_process_deinit(struct sb_jit_process *process)
{
    for (int format = 0; format < SB_JIT_FORMAT_COUNT; format++) {
        close_source(&process->sources[format]);
        sb_jit_table_deinit(&process->sources[format].file.table);
        free(process->sources[format].path);
    }
}

/* Anyone can leave a file in /tmp, so it must be the process's own, and not older than it. */
static bool is_written_by(const struct sb_jit_process *process, const struct stat *file)
{
    uint64_t unix_start_ns = sb_clock_ns(CLOCK_REALTIME) - sb_now_ns() + process->start_ns;

    return S_ISREG(file->st_mode) && (file->st_uid == process->user || file->st_uid == 0) &&
           sb_timespec_to_ns(file->st_mtim) + CLOCK_SLACK_NS >= unix_start_ns;
}

/* `path` is as the process sees it. */
static void open_source(const struct sb_jit_process *process, struct sb_jit_source *source,
                        const char *path)
{
    char rooted[ROOT_BYTES + PATH_MAX] = "";
    struct stat status;

    if (source->descriptor >= 0 || strlen(path) >= PATH_MAX)
        return;
    if (path[0] == '/')
        spell_root(process, rooted);
    strcat(rooted, path);
    /* The root of a process that is exiting, or not dumpable, cannot be entered. */
    if (lstat(rooted, &status) < 0 &&
        (process->has_own_tmp || lstat(strcpy(rooted, path), &status) < 0))
        return;
    if (!is_written_by(process, &status) || (process->has_own_tmp && process->ended_ns))
        return;
    source->descriptor = open(rooted, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (source->descriptor >= 0 && !source->path)
        source->path = strdup(path);
    if (!source->path)
        close_source(source);
}

/* A runtime announces its jitdump file by mapping it. */
static int open_if_dump(const struct sb_procfs_mapping *mapping, void *context)
{
    struct sb_jit_process *process = context;
    const char *name = strrchr(mapping->path, '/');
    char wanted[32];

    if (!name || strncmp(name, "/jit-", strlen("/jit-")) != 0)
        return 0;
    snprintf(wanted, sizeof wanted, "/jit-%u.dump", process->inner_pid);
    if (!strcmp(name, wanted))
        open_source(process, &process->sources[SB_JIT_DUMP], mapping->path);
    return process->sources[SB_JIT_DUMP].descriptor >= 0;
}

static void find_dump(struct sb_jit_process *process)
{
    /* Where Python and Node put it, for a process that has gone before it could be asked. */
    static const char *const folders[] = { "/tmp", "." };
    char path[64];

    process->dump_sought_ns = process->updated_ns;
    if (process->ended_ns == 0)
        sb_procfs_visit_mappings((int)process->pid, 0, open_if_dump, process);
    for (size_t i = 0; i < SB_COUNT_OF(folders); i++) {
        snprintf(path, sizeof path, "%s/jit-%u.dump", folders[i], process->inner_pid);
        open_source(process, &process->sources[SB_JIT_DUMP], path);
    }
}

static bool has_gone(const struct sb_jit_process *process)
{
    char root[ROOT_BYTES];

    spell_root(process, root);
    return process->pid != 0 && access(root, F_OK) < 0 && errno == ENOENT &&
           sb_procfs_count_threads((int)process->pid) <= 1;
}

void sb_jit_process_update(struct sb_jit_process *process, bool thorough)
{
    char map_path[32];

    if (process->ended_ns != 0)
        return;
    process->updated_ns = sb_now_ns();
    if (has_gone(process))
        process->ended_ns = process->updated_ns;
    snprintf(map_path, sizeof map_path, "/tmp/perf-%u.map", process->inner_pid);
    open_source(process, &process->sources[SB_JIT_PERF_MAP], map_path);
    if (!process->sources[SB_JIT_DUMP].path &&
        (thorough || process->ended_ns ||
         process->updated_ns - process->dump_sought_ns >= DUMP_SEARCH_INTERVAL_NS))
        find_dump(process);

    for (int format = 0; format < SB_JIT_FORMAT_COUNT; format++) {
        struct sb_jit_source *source = &process->sources[format];

        if (source->path)
            open_source(process, source, source->path);
        if (source->descriptor >= 0)
            sb_jit_file_read(&source->file, source->descriptor);
        if (process->pid == 0 || process->ended_ns)
            close_source(source);
    }
}

/* A jitdump has exact times, but Node buffers it: past its last record, the map knows more. */
struct sb_jit_match sb_jit_process_find(const struct sb_jit_process *process, uint64_t address,
                                        uint64_t time_ns)
{
    const struct sb_jit_file *dump = &process->sources[SB_JIT_DUMP].file;
    struct sb_jit_match dumped = sb_jit_table_find(&dump->table, address, time_ns);

    if (dumped.name && time_ns < dump->newest_ns) {
        dumped.until_ns = SB_MIN(dumped.until_ns, dump->newest_ns);
        return dumped;
    }
    struct sb_jit_match mapped =
        sb_jit_table_find(&process->sources[SB_JIT_PERF_MAP].file.table, address, time_ns);

    if (dumped.name && mapped.name)
        mapped.from_ns = SB_MAX(mapped.from_ns, dump->newest_ns);
    return mapped.name ? mapped : dumped;
}
