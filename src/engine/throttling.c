#include "engine/throttling.h"

#include "base/procfs.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_GROUPS = 16, LEAST_THROTTLED_SHARE = 50, FILE_BYTES = 4096 };

static const struct hierarchy {
    const char *root, *limit_file;
    const char *period_file; /* NULL if the period follows the limit */
    const char *throttled_key;
    uint64_t throttled_unit_ns;
} version_1 = { "/sys/fs/cgroup/cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us", "\nthrottled_time ",
                1 },
  version_2 = { "/sys/fs/cgroup", "cpu.max", NULL, "\nthrottled_usec ", 1000 };

struct sb_limited_group {
    const struct hierarchy *hierarchy;
    char *path;
    double cpus;
    uint64_t first_ns, latest_ns; /* for how long it had been throttled */
};

static bool read_file(const struct sb_limited_group *group, const char *name, char out[FILE_BYTES])
{
    char path[PATH_MAX + NAME_MAX];

    snprintf(path, sizeof path, "%s%s/%s", group->hierarchy->root, group->path, name);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);

    if (descriptor < 0)
        return false;
    bool is_read = sb_procfs_reread(descriptor, out, FILE_BYTES) >= 0;

    close(descriptor);
    return is_read;
}

/* Returns false if the group has no limit, or is gone. */
static bool update(struct sb_limited_group *group)
{
    const struct hierarchy *hierarchy = group->hierarchy;
    char text[FILE_BYTES], *rest = text;
    long long quota = read_file(group, hierarchy->limit_file, text) ? strtoll(text, &rest, 10) : 0;

    if (quota <= 0 ||
        (hierarchy->period_file && !read_file(group, hierarchy->period_file, rest = text)))
        return false;
    long long period = strtoll(rest, NULL, 10);

    if (period <= 0 || !read_file(group, "cpu.stat", text) ||
        !(rest = strstr(text, hierarchy->throttled_key)))
        return false;
    group->cpus = (double)quota / (double)period;
    group->latest_ns =
        strtoull(rest + strlen(hierarchy->throttled_key), NULL, 10) * hierarchy->throttled_unit_ns;
    return true;
}

static void look_at_group(struct sb_throttling *throttling, struct sb_limited_group group)
{
    for (size_t i = 0; i < throttling->groups.count; i++) {
        struct sb_limited_group *known = &throttling->groups.items[i];

        if (known->hierarchy == group.hierarchy && strcmp(known->path, group.path) == 0) {
            update(known);
            return;
        }
    }
    if (throttling->groups.count == MAX_GROUPS || !update(&group))
        return;
    group.first_ns = group.latest_ns;
    if (SB_ARRAY_RESERVE(&throttling->groups, 1) == 0 && (group.path = strdup(group.path)))
        throttling->groups.items[throttling->groups.count++] = group;
}

/* A limit may be on any ancestor. In a container, the root may also stand for the whole path. */
static void look_upwards(struct sb_throttling *throttling, const struct hierarchy *hierarchy,
                         char *path)
{
    for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
        *end = '\0';
        if (strcmp(path, "/") != 0)
            look_at_group(throttling, (struct sb_limited_group){ hierarchy, .path = path });
    }
}

/* Each line is "ID:CONTROLLERS:PATH", with no controllers for version 2. */
void sb_throttling_look(struct sb_throttling *throttling, int pid)
{
    char text[FILE_BYTES], *rest = text, *line;

    if (sb_procfs_read(pid, 0, "cgroup", text, sizeof text) < 0)
        return;
    while ((line = strsep(&rest, "\n"))) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":"), *controller;

        if (line && !*controllers)
            look_upwards(throttling, &version_2, line);
        while (line && (controller = strsep(&controllers, ",")))
            if (strcmp(controller, "cpu") == 0)
                look_upwards(throttling, &version_1, line);
    }
}

/* The comment has no figure that varies, so that windows which are merged have it once. */
int sb_throttling_note(struct sb_throttling *throttling, struct sb_profile *profile,
                       uint64_t duration_ns)
{
    char note[FILE_BYTES];
    int error = 0;

    for (size_t i = 0; i < throttling->groups.count; i++) {
        struct sb_limited_group *group = &throttling->groups.items[i];

        update(group);
        snprintf(note, sizeof note,
                 SB_THROTTLING_NOTE_PREFIX "the cgroup %s reached its limit of %.3g CPU%s (%s)",
                 *group->path ? group->path : "/", group->cpus, group->cpus == 1 ? "" : "s",
                 group->hierarchy->limit_file);
        if (group->latest_ns > group->first_ns + duration_ns / LEAST_THROTTLED_SHARE)
            error = sb_profile_add_comment(profile, note) ?: error;
        group->first_ns = group->latest_ns;
    }
    return error;
}

void sb_throttling_deinit(struct sb_throttling *throttling)
{
    for (size_t i = 0; i < throttling->groups.count; i++)
        free(throttling->groups.items[i].path);
    free(throttling->groups.items);
    *throttling = (struct sb_throttling){ 0 };
}
