#include "record/strays.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/procfs.h"
#include "preload/program_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

/* Looks are frequent while processes are being started, and rare otherwise. */
#define MIN_INTERVAL_NS (20 * SB_NS_PER_MS)
#define MAX_INTERVAL_NS (500 * SB_NS_PER_MS)

enum {
    MAX_NEW_PIDS = 100000
};

struct strays {
    struct sb_source source;
    uint64_t interval_ns;
    int last_pid;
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

/* Returns whether it was a stray. */
static bool hand_over_if_stray(struct sb_recording *recording, int pid)
{
    char path[32];

    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    enum sb_program_kind kind = sb_program_inspect(AT_FDCWD, path);
    if (kind != SB_PROGRAM_STATIC && kind != SB_PROGRAM_FOREIGN)
        return false;
    sb_recording_hand_over(recording, pid);
    return true;
}

static int serve(struct sb_source *source, struct sb_recording *recording, uint64_t now_ns)
{
    struct strays *strays = (struct strays *)source;
    int last_pid = read_last_pid(), result = 0;
    bool has_news = false;

    for (size_t i = 0; i < strays->young.count; i++)
        if (is_unclaimed(recording, (int)strays->young.items[i]))
            hand_over_if_stray(recording, (int)strays->young.items[i]);
    strays->young.count = 0;

    /* Pids rise until they wrap around. */
    int first_pid = last_pid < strays->last_pid ? 1 : strays->last_pid + 1;
    for (int pid = SB_MAX(first_pid, last_pid - MAX_NEW_PIDS); result == 0 && pid <= last_pid;
         pid++) {
        if (!is_unclaimed(recording, pid) || !sb_process_is_descendant(pid))
            continue;
        if (!has_news)
            sb_recording_catch_up(recording);
        has_news = true;
        if (is_unclaimed(recording, pid) && !hand_over_if_stray(recording, pid))
            result = SB_ARRAY_PUSH(&strays->young, (uint32_t)pid);
    }
    strays->last_pid = last_pid;
    strays->interval_ns =
        has_news ? MIN_INTERVAL_NS : SB_MIN(strays->interval_ns * 5 / 4, MAX_INTERVAL_NS);
    source->next_ns = now_ns + strays->interval_ns;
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
        .source = { -1, sb_now_ns() + MIN_INTERVAL_NS, .serve = serve, .destroy = destroy },
        .interval_ns = MIN_INTERVAL_NS,
        .last_pid = read_last_pid(),
    };
    return sb_recording_add_source(recording, &strays->source);
}
