/* One process that the ptrace helper samples. */
#ifndef SB_RECORD_PTRACE_TARGET_H
#define SB_RECORD_PTRACE_TARGET_H

#include "engine/go_stacks.h"
#include "engine/roster.h"
#include "python/outside.h"
#include "record/ptrace/escort.h"
#include "record/ptrace/hold.h"
#include "record/ptrace/program.h"

struct sb_target_thread {
    struct sb_blocked_thread watched; /* first, for the roster; `times` are from the latest look */
    struct sb_hold hold;
    struct sb_escorted_thread escorted;
    struct sb_thread_times sampled; /* at its latest stop: the time up to there is accounted for */
    struct sb_stack_window window;
    uint64_t preemptions;            /* as last read */
    uint64_t asked_ns;               /* when it was last due to stop */
    int64_t usual_lapse_ns, owed_ns; /* see weigh() */
    uint32_t looks_until_busy;       /* each that finds it asleep starts the count over */
    bool is_asleep;
    bool is_due;            /* for a sample, in this tick */
    bool awaits_sample;     /* its next stop gives one */
    bool may_have_children; /* it has run since its children were last listed */
};

struct sb_ptrace_target {
    struct sb_roster roster;
    struct sb_stack_reader stacks;
    struct sb_go_stacks go;
    struct sb_told_program program;
    struct sb_python_outside python;
    const struct sb_helper_setup *setup;
    sb_id_list named_tids; /* by the recorder */
    size_t next_sleeper;
    struct sb_escorts escorts;
    uint64_t ticked_ns;
    uint64_t resting_until_ns; /* no thread is traced before then */
    uint64_t next_children_ns;
    bool counts_from_now; /* the CPU time that its threads have had so far is not to be sampled */
    bool is_dropped;
    bool is_ending;
    bool refusal_is_told;
};

struct sb_ptrace_target *sb_ptrace_target_create(int pid, const struct sb_helper_setup *setup);
void sb_ptrace_target_destroy(struct sb_ptrace_target *target);

static inline struct sb_target_thread *sb_ptrace_target_thread(struct sb_ptrace_target *target,
                                                               size_t index)
{
    return (struct sb_target_thread *)target->roster.threads.items[index];
}

/* Drops what was learnt of the process's memory, if `stat` shows that it has called exec since. */
void sb_ptrace_target_forget_old_program(struct sb_ptrace_target *target,
                                         const struct sb_procfs_stat *stat);

/* Asks the threads that are running to stop. SIGCHLD is unblocked during each request. */
void sb_ptrace_target_tick(struct sb_ptrace_target *target, uint64_t now_ns, uint64_t late_ns);

bool sb_target_thread_is_alive(const struct sb_target_thread *thread);

/* Traces the thread unless it is already, and tells the recorder if that is refused. */
bool sb_ptrace_target_seize(struct sb_ptrace_target *target, struct sb_target_thread *thread);

/* Ends the mended waits whose time is up. Returns when the next one is, or UINT64_MAX. */
uint64_t sb_ptrace_target_keep_deadlines(struct sb_ptrace_target *target, uint64_t now_ns);

/* Begins to let every thread go. Returns whether any still needs the helper. */
bool sb_ptrace_target_wind_down(struct sb_ptrace_target *target);

/* Serves a report of waitid(), with a sample if one is due. Returns false if it is not about a
 * thread that this target holds. */
bool sb_ptrace_target_serve(struct sb_ptrace_target *target, const siginfo_t *report);

void sb_ptrace_target_widen(struct sb_ptrace_target *target, uint32_t tid, size_t cut_bytes);

#endif
