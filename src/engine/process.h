/* A process of a recording. An exec ends one and starts another with the same pid. */
#ifndef SB_ENGINE_PROCESS_H
#define SB_ENGINE_PROCESS_H

#include "engine/gap.h"
#include "engine/shortfall.h"
#include "modules/module.h"

struct sb_source;

struct sb_process {
    int pid;     /* in our PID namespace; 0 if it is not known there */
    bool is_own; /* it is this one, in which no descriptor may stay open */
    char name[SB_THREAD_NAME_BYTES];
    char *command;                 /* its command line, or NULL */
    const struct sb_source *owner; /* the source that samples its CPU time; NULL for none */
    uint32_t image;                /* its id in a ring, or 0 */
    bool is_replaced;              /* it is being removed because its pid has a new entry */
    uint64_t labels_address;       /* see struct sb_image_info */

    /* The account's. */
    uint64_t covered_ns; /* its own CPU time that has samples, has been declared, or is not ours */
    uint64_t sampled_ns; /* the part of that which is in samples */
    uint64_t used_ns;    /* its own CPU time, as last read */
    sb_shortfall shortfall;
    enum sb_gap gap; /* the likely cause of that */

    /* The pipeline's. */
    struct sb_address_space *space;
    struct sb_module *executable; /* NULL unless the process has sent its modules */
    /* The agent and the other wrappers, whose frames are not shown. */
    const struct sb_module *hidden_module, *heap_module, *locks_module;
    struct sb_lock_ledger *locks; /* NULL until a thread has waited */
    /* Code in no known module is looked up in /proc, unless the process has unloaded modules: then
     * what is mapped now says nothing of what was mapped when the sample was taken. */
    bool has_unloaded;
    uint64_t next_maps_read_ns, maps_read_interval_ns;
};

/* What the functions of base/procfs.h call it. */
static inline int sb_process_proc_id(const struct sb_process *process)
{
    return process->is_own ? 0 : process->pid;
}

/* Why an object of wrappers, which is `module` or NULL, does not see the process's calls. NULL if
 * it does, or if that is not known. */
static inline const char *sb_process_why_unwrapped(const struct sb_process *process,
                                                   const struct sb_module *module)
{
    if (process->image)
        return module || !process->hidden_module ? NULL : "it uses a sanitizer";
    /* Until its exec, a child that is about to be sampled from outside has its parent's name. */
    return process->is_replaced ? NULL : "the agent cannot work in that process";
}

/* Whether there is such a process, if only as a zombie. Much cheaper than the next. */
bool sb_process_exists(int pid);

/* Whether the process still runs: it is neither gone nor a zombie. */
bool sb_process_is_running(int pid);

/* The CPU time of the process alone. Returns false if it is gone. */
bool sb_process_cpu_ns(int pid, uint64_t *out_ns);

/* Makes the first `max_count` of these module entries, which may be corrupt, the files of the
 * space. `pid` is as for sb_module_cache_get(). Returns how many there were. */
int sb_address_space_load(struct sb_address_space *space, int pid, const void *entries,
                          size_t size_bytes, size_t max_count);

#endif
