#include "record/launch/strays.h"

#include "agent/protocol/program_file.h"
#include "agent/protocol/protocol.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/procfs.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Looks are frequent while processes are being started, and rare otherwise. */
#define MIN_INTERVAL_NS (20 * SB_NS_PER_MS)
#define MAX_INTERVAL_NS (500 * SB_NS_PER_MS)

enum { MAX_NEW_PIDS = 100000 };

struct strays {
    struct sb_source source;
    uint64_t interval_ns;
    int last_pid;
    struct sb_strangers strangers;
    sb_id_list young; /* seen once: it may have been between its fork and its exec */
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

static enum sb_program_kind kind_of(int pid)
{
    char path[32];

    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    return sb_program_inspect(AT_FDCWD, path);
}

static bool cannot_have_agent(int pid)
{
    enum sb_program_kind kind = kind_of(pid);

    return kind == SB_PROGRAM_STATIC || kind == SB_PROGRAM_FOREIGN;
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
    return found == HAS_LIBC && kind_of(pid) != SB_PROGRAM_SETUID;
}

static void look_again(struct strays *strays, struct sb_recording *recording)
{
    for (size_t i = 0; i < strays->young.count; i++) {
        int pid = (int)strays->young.items[i];

        if (is_unclaimed(recording, pid) &&
            (cannot_have_agent(pid) || was_started_without_agent(pid)))
            sb_recording_hand_over(recording, pid);
    }
    strays->young.count = 0;
}

static int serve(struct sb_source *source, struct sb_recording *recording, uint64_t now_ns)
{
    struct strays *strays = (struct strays *)source;
    int last_pid = read_last_pid(), result = 0;
    bool has_news = false;

    look_again(strays, recording);
    /* Pids rise until they wrap around. */
    int first_pid = last_pid < strays->last_pid ? 1 : strays->last_pid + 1;
    for (int pid = SB_MAX(first_pid, last_pid - MAX_NEW_PIDS); result == 0 && pid <= last_pid;
         pid++) {
        int *slot = sb_stranger_slot(&strays->strangers, pid);

        /* Whoever had this pid before is gone. */
        *slot = *slot == pid ? 0 : *slot;
        if (!is_unclaimed(recording, pid) ||
            !sb_process_is_descendant(recording, pid, &strays->strangers))
            continue;
        if (!has_news)
            sb_recording_catch_up(recording);
        has_news = true;
        if (!is_unclaimed(recording, pid))
            continue;
        if (cannot_have_agent(pid))
            sb_recording_hand_over(recording, pid);
        else
            result = SB_ARRAY_PUSH(&strays->young, (uint32_t)pid);
    }
    strays->last_pid = last_pid;
    strays->interval_ns =
        has_news ? MIN_INTERVAL_NS : SB_MIN(strays->interval_ns * 5 / 4, MAX_INTERVAL_NS);
    source->next_ns = now_ns + strays->interval_ns;
    source->slack_ns = strays->interval_ns / 2;
    return result;
}

static void destroy(struct sb_source *source)
{
    free(((struct strays *)source)->young.items);
    free(source);
}

int sb_strays_source_add(struct sb_recording *recording)
{
    struct strays *strays = malloc(sizeof *strays);

    if (!strays)
        return sb_fail_no_memory();
    *strays = (struct strays){
        .source = { .descriptor = -1,
                    .next_ns = sb_now_ns() + MIN_INTERVAL_NS,
                    .serve = serve,
                    .destroy = destroy },
        .interval_ns = MIN_INTERVAL_NS,
        .last_pid = read_last_pid(),
    };
    return sb_recording_add_source(recording, &strays->source);
}
