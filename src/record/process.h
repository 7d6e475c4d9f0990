/* The processes of a recording. An exec ends one and starts another with the same pid. */
#ifndef SB_RECORD_PROCESS_H
#define SB_RECORD_PROCESS_H

#include "capture/snapshot.h"
#include "modules/module.h"

struct sb_recording;
struct sb_source;

struct sb_process {
    int pid; /* in the recorder's PID namespace; 0 if it is not known there */
    char name[SB_THREAD_NAME_BYTES];
    struct sb_address_space *space;
    const struct sb_source *owner; /* the source that samples its CPU time */
    uint64_t cpu_before_ns;        /* its CPU time that is not the recording's, as when attaching */
    /* Code in no known module is looked up in /proc, unless the process has unloaded modules: then
     * what is mapped now says nothing of what was mapped when the sample was taken. */
    bool has_unloaded;
    uint64_t next_maps_read_ns, maps_read_interval_ns;
};

/* Adds a process with no modules, in place of any with that pid. */
int sb_process_add(struct sb_recording *recording, int pid, const char *name,
                   const struct sb_source *owner, struct sb_process **out);

struct sb_process *sb_process_find(const struct sb_recording *recording, int pid);

/* Tells the sources and frees the process. Its owner calls this once it has no more samples. */
void sb_process_remove(struct sb_recording *recording, struct sb_process *process);

/* Whether there is such a process, if only as a zombie. Much cheaper than the next. */
bool sb_process_exists(int pid);

/* Whether the process still runs: it is neither gone nor a zombie. */
bool sb_process_is_running(const struct sb_process *process);

/* Remembers some processes that are no descendants of ours, so that their children cost one look.
 */
struct sb_strangers {
    int pids[1024];
};

static inline int *sb_stranger_slot(struct sb_strangers *strangers, int pid)
{
    return &strangers->pids[(size_t)pid % (sizeof strangers->pids / sizeof(int))];
}

/* Whether a child of the recorder works for it, rather than belonging to the program. */
bool sb_process_is_helper(const struct sb_recording *recording, int child);

/* Whether it is the program, or was started by it at any remove. `strangers` may be NULL. */
bool sb_process_is_descendant(const struct sb_recording *recording, int pid,
                              struct sb_strangers *strangers);

/* The CPU time of the process alone, and with that of the children that it has waited for. Both
 * return false if it is gone. */
bool sb_process_own_cpu_ns(int pid, uint64_t *out_ns);
bool sb_process_cpu_ns(int pid, uint64_t *out_ns);

#endif
