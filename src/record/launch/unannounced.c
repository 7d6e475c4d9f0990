#include "record/launch/unannounced.h"

#include "agent/protocol/environment.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/procfs.h"
#include "record/launch/program.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Looks are frequent while processes are being started, and rare otherwise. */
#define MIN_INTERVAL_NS (20 * SB_NS_PER_MS)
#define MAX_INTERVAL_NS (500 * SB_NS_PER_MS)

/* An agent that works speaks long before its process has used this much. */
#define SILENT_CPU_NS (100 * SB_NS_PER_MS)

enum { MAX_NEW_PIDS = 100000, MAX_SUSPECTS = 256 };

struct suspect {
    int pid;
    bool has_agent;  /* or else it was seen once, and may have been between its fork and its exec */
    uint64_t cpu_ns; /* from which its silence counts */
};

struct search {
    struct sb_task task;
    const struct sb_family *family;
    struct sb_attach_source *outside;
    uint64_t interval_ns;
    int last_pid;
    struct sb_strangers strangers;
    SB_ARRAY(struct suspect) suspects;
};

/* The last field of /proc/loadavg. */
static int read_last_pid(void)
{
    FILE *file = fopen("/proc/loadavg", "re");
    int pid = 0;

    if (file) {
        if (fscanf(file, "%*s %*s %*s %*s %d", &pid) != 1)
            pid = 0;
        fclose(file);
    }
    return pid;
}

static bool is_unclaimed(const struct sb_recording *recording, int pid)
{
    return sb_process_exists(pid) && !sb_process_find(recording, pid);
}

static enum sb_obstacle obstacle_of(int pid)
{
    char path[32];

    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    enum sb_program_kind kind = sb_program_inspect(AT_FDCWD, path);

    sb_program_gets_twins(&kind);
    return sb_program_obstacle(kind);
}

enum { HAS_LIBC = 1, HAS_AGENT = 2 };

static int note_library(const struct sb_procfs_mapping *mapping, void *context)
{
    int *found = context;

    *found |= strstr(mapping->path, "/libc.so") ? HAS_LIBC : 0;
    *found |= strstr(mapping->path, SB_AGENT_FILE) ? HAS_AGENT : 0;
    return *found & HAS_AGENT;
}

/* The loader maps the agent before libc. */
static bool was_started_without_agent(int pid)
{
    int found = 0;

    sb_procfs_visit_mappings(pid, 0, note_library, &found);
    return found == HAS_LIBC;
}

static bool is_silent(struct sb_recording *recording, struct suspect *suspect)
{
    uint64_t cpu_ns = 0;

    sb_process_cpu_ns(suspect->pid, &cpu_ns);
    if (!suspect->has_agent || recording->paused)
        suspect->cpu_ns = cpu_ns;
    if (cpu_ns < suspect->cpu_ns + SILENT_CPU_NS + recording->options.tolerance_ns)
        return false;
    sb_recording_catch_up(recording);
    return is_unclaimed(recording, suspect->pid);
}

static void look_again(struct search *search, struct sb_recording *recording)
{
    size_t kept = 0;

    for (size_t i = 0; i < search->suspects.count; i++) {
        struct suspect suspect = search->suspects.items[i];

        if (!is_unclaimed(recording, suspect.pid))
            continue;
        enum sb_obstacle obstacle = suspect.has_agent ? SB_OBSTACLE_NONE : obstacle_of(suspect.pid);

        if (obstacle || (!suspect.has_agent && was_started_without_agent(suspect.pid)))
            sb_attach_source_take(search->outside, suspect.pid, obstacle);
        else if (is_silent(recording, &suspect))
            sb_attach_source_take(search->outside, suspect.pid,
                                  obstacle_of(suspect.pid) ?: SB_OBSTACLE_UNKNOWN);
        else if (search->suspects.count - i <= MAX_SUSPECTS)
            search->suspects.items[kept++] = (struct suspect){ suspect.pid, true, suspect.cpu_ns };
    }
    search->suspects.count = kept;
}

static int serve(struct sb_task *task, struct sb_recording *recording, uint64_t now_ns)
{
    struct search *search = (struct search *)task;
    int last_pid = read_last_pid(), result = 0;
    bool has_news = false;

    look_again(search, recording);
    /* Pids rise until they wrap around. */
    int first_pid = last_pid < search->last_pid ? 1 : search->last_pid + 1;
    for (int pid = SB_MAX(first_pid, last_pid - MAX_NEW_PIDS); result == 0 && pid <= last_pid;
         pid++) {
        int *slot = sb_stranger_slot(&search->strangers, pid);

        /* Whoever had this pid before is gone. */
        *slot = *slot == pid ? 0 : *slot;
        if (!is_unclaimed(recording, pid) ||
            !sb_family_includes(search->family, pid, &search->strangers))
            continue;
        if (!has_news)
            sb_recording_catch_up(recording);
        has_news = true;
        if (!is_unclaimed(recording, pid))
            continue;
        enum sb_obstacle obstacle = obstacle_of(pid);
        if (obstacle)
            sb_attach_source_take(search->outside, pid, obstacle);
        else
            result = SB_ARRAY_PUSH(&search->suspects, (struct suspect){ .pid = pid });
    }
    search->last_pid = last_pid;
    search->interval_ns =
        has_news ? MIN_INTERVAL_NS : SB_MIN(search->interval_ns * 5 / 4, MAX_INTERVAL_NS);
    task->next_ns = now_ns + search->interval_ns;
    task->slack_ns = search->interval_ns / 2;
    return result;
}

static void destroy(struct sb_task *task)
{
    free(((struct search *)task)->suspects.items);
    free(task);
}

int sb_unannounced_search_add(struct sb_recorder *recorder, struct sb_attach_source *outside)
{
    struct search *search = malloc(sizeof *search);

    if (!search)
        return sb_fail_no_memory();
    *search = (struct search){
        .task = { .descriptor = -1,
                  .next_ns = sb_now_ns() + MIN_INTERVAL_NS,
                  .serve = serve,
                  .destroy = destroy },
        .family = &recorder->family,
        .outside = outside,
        .interval_ns = MIN_INTERVAL_NS,
        .last_pid = read_last_pid(),
    };
    return sb_recording_add_task(recorder->recording, &search->task);
}
