/* A recording: the processes being sampled, the sources of their snapshots, and the account of what
 * those have covered. `stackbeat record` has one, and the library one for each running profile.
 * Context: one thread. Others may read its fields, but only the functions here change them. */
#ifndef SB_ENGINE_RECORDING_H
#define SB_ENGINE_RECORDING_H

#include "engine/pipeline.h"
#include "engine/task.h"

enum sb_clock_slot {
    SB_CLOCK_SLOT_TIMER,
    SB_CLOCK_SLOT_PERF,
    SB_CLOCK_SLOT_PERF_RING,
    SB_CLOCK_SLOT_PTRACE,
    SB_CLOCK_SLOTS,
};

struct sb_recording_options {
    enum sb_profile_kind kind;
    uint64_t period_ns;
    /* These two are NULL if `post` supplies pipelines and address spaces itself. */
    struct sb_module_cache *modules;
    struct sb_pipeline *pipeline;

    /* The rest may be zero. */
    /* A process may lack this much without a cause of its own: it is the rounding of samples. */
    uint64_t tolerance_ns;
    void *context;
    /* Runs a job later, on a copy of what it points to. Otherwise jobs run at once. */
    int (*post)(void *context, const struct sb_job *job);
    /* The CPU time that samples of a process should add up to; by default, all of its own. */
    bool (*read_process_cpu)(void *context, const struct sb_process *process, uint64_t *out_ns);
    /* The same for the whole recording, with processes that it never saw. */
    uint64_t (*read_total_cpu)(void *context);
};

/* Sees each running sample before it is walked. It may change the weight and its queued part, and
 * may return a place to keep the stack in. */
typedef struct sb_kept_stack *sb_sample_observer(void *context, struct sb_process *process,
                                                 struct sb_snapshot *snapshot);

/* What has been added since the window began. */
struct sb_window_counts {
    uint64_t samples, lost_samples;
    uint64_t cpu_ns;
    uint64_t overcharged_ns; /* how much of that its sources know to be too much */
};

struct sb_recording {
    struct sb_recording_options options;
    SB_ARRAY(struct sb_process *) processes; /* parents before their children */
    SB_ARRAY(struct sb_task *) tasks;
    SB_ARRAY(struct sb_source *) sources; /* those of the tasks */
    sb_sample_observer *observer;
    void *observer_context;
    bool paused; /* sources take no samples */
    bool ended;
    bool keeps_commands; /* samples get their process's command line */
    int failure;         /* the first of any task */
    char *failure_text;
    SB_ARRAY(char *) notes;
    const char *clocks[SB_CLOCK_SLOTS]; /* the names of those that have driven the sampling */

    /* Kept stacks are good for one generation, as the modules that they name may go with it. */
    uint64_t generation;
    struct sb_window_counts window;
};

/* What the options point to must outlive the recording. */
int sb_recording_create(const struct sb_recording_options *options, struct sb_recording **out);

/* Requires: its jobs are done. */
void sb_recording_destroy(struct sb_recording *recording);

/* ---- Tasks ---- */

/* The recording owns the task from now on, even if this fails. */
int sb_recording_add_task(struct sb_recording *recording, struct sb_task *task);
int sb_recording_add_source(struct sb_recording *recording, struct sb_source *source);

/* Ends all sampling. */
void sb_recording_remove_tasks(struct sb_recording *recording);

/* Serves the tasks that are due, and those of the first `ready_count` for which `ready` is set. */
void sb_recording_serve(struct sb_recording *recording, const bool *ready, size_t ready_count);

/* The latest time at which to serve them again. */
uint64_t sb_recording_due_ns(const struct sb_recording *recording);

/* Returns the first failure of any task, with its sentence. */
int sb_recording_result(const struct sb_recording *recording);

void sb_recording_end(struct sb_recording *recording);

/* Has every source add what is waiting in its buffers. */
void sb_recording_catch_up(struct sb_recording *recording);

/* The same for the outside sources alone. Call it before an agent claims a process, as they may
 * still hold the last samples of its former program. */
void sb_recording_catch_up_outside(struct sb_recording *recording);

/* Has every source add all that it holds. */
void sb_recording_flush(struct sb_recording *recording);

void sb_recording_set_paused(struct sb_recording *recording, bool paused);

/* Returns the counts of the window that ends. */
struct sb_window_counts sb_recording_next_window(struct sb_recording *recording);

/* ---- Processes ---- */

/* Adds a process with no modules, in place of any with that pid. */
int sb_process_add(struct sb_recording *recording, int pid, const char *name,
                   const struct sb_source *owner, struct sb_process **out);

struct sb_process *sb_process_find(const struct sb_recording *recording, int pid);

/* Gives it the command line that /proc shows, unless it has become a program of another name. */
void sb_process_read_command(const struct sb_recording *recording, struct sb_process *process);

/* Declares what its samples have left uncovered, tells the sources and frees the process. Its owner
 * calls this once it has no more samples. */
void sb_process_remove(struct sb_recording *recording, struct sb_process *process);

/* Notes how far its samples have fallen short. The sources should have caught up. */
void sb_process_check_cover(struct sb_recording *recording, struct sb_process *process);

/* Adds its shortfall, as last noted, under [unsampled]. */
void sb_process_declare_shortfall(struct sb_recording *recording, struct sb_process *process);

/* ---- What sources add ---- */

int sb_recording_submit(struct sb_recording *recording, struct sb_job *job);

/* Takes a job of kind SB_JOB_WALK for a running thread, or for an event. */
int sb_recording_add_snapshot(struct sb_recording *recording, struct sb_job *job);

/* Call it first for every snapshot that may have Python frames, even one that is then dropped:
 * later ones refer to what it defines. */
int sb_recording_learn_python(struct sb_recording *recording, const struct sb_snapshot *snapshot);

/* Adds time that no sample covers. `process` may be NULL, and `tid` 0. */
int sb_recording_add_gap(struct sb_recording *recording, struct sb_process *process, uint32_t tid,
                         enum sb_gap gap, uint64_t time_ns, uint64_t weight_ns);

/* Adds each step of a shortfall at its time, counts it as covered, and empties the shortfall. */
void sb_recording_add_shortfall(struct sb_recording *recording, struct sb_process *process,
                                enum sb_gap gap, sb_shortfall *shortfall);

/* Counts CPU time that has been added, other than by sb_recording_add_snapshot(). */
void sb_recording_cover(struct sb_recording *recording, struct sb_process *process,
                        uint64_t cpu_ns);

void sb_recording_count(struct sb_recording *recording, struct sb_window_counts more);
void sb_recording_observe(struct sb_recording *recording, sb_sample_observer *observer,
                          void *context);

/* Has blocked threads read and walked again, as when there is a new unwinder. */
void sb_recording_outdate_stacks(struct sb_recording *recording);

/* `name` is a literal. */
void sb_recording_name_clock(struct sb_recording *recording, enum sb_clock_slot slot,
                             const char *name);
void sb_recording_describe_clocks(const struct sb_recording *recording, char *text, size_t size);

/* Keeps a line to print after the summary. Repeats, and lines past the first few, are dropped. */
int sb_recording_note(struct sb_recording *recording, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
