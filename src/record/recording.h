/* A recording: the processes being sampled, the sources of their snapshots, and the profile of the
 * current window. All of it belongs to the recorder's main thread. */
#ifndef SB_RECORD_RECORDING_H
#define SB_RECORD_RECORDING_H

#include "base/array.h"
#include "capture/metadata_format.h"
#include "engine/builder.h"
#include "record/process.h"
#include "record/source.h"
#include "unwind/jit.h"

/* A walked snapshot. The ids are the builder's, and hold while `window` is the recording's. */
struct sb_walked {
    uint32_t stack, source;
    uint64_t window;
    enum sb_walk_end end;
};

/* Sees each running sample before it is added, and may change its weight. */
typedef void sb_sample_observer(void *context, struct sb_process *process, uint32_t tid,
                                const struct sb_walked *walked, uint64_t *weight_ns);

struct sb_start_up {
    char name[SB_THREAD_NAME_BYTES];
    uint64_t cpu_ns;
};

struct sb_recording {
    enum sb_profile_kind kind;
    uint64_t period_ns;
    struct sb_module_cache *modules;
    struct sb_walker *walker;
    struct sb_jit *jit;
    struct sb_unwinder_chain unwinders;
    SB_ARRAY(struct sb_process *) processes;
    SB_ARRAY(struct sb_source *) sources;
    struct sb_decoded_metadata *metadata; /* scratch space */
    sb_sample_observer *observer;
    void *observer_context;
    bool paused;              /* sources take no samples; see sb_recording_pause() */
    bool ended;               /* set it to leave sb_recording_run() */
    uint64_t unentered_count; /* programs that no source could sample */
    int refused_pids[256];    /* recent ones of those, which are not offered again */
    bool agent_is_used;       /* it has started in some process */
    SB_ARRAY(char *) notes;   /* see sb_recording_note() */

    /* The current window. */
    struct sb_builder *builder;
    uint64_t window;
    uint64_t sample_count, lost_samples;
    SB_ARRAY(struct sb_start_up) start_ups; /* one for each program name */
    uint64_t sampled_ns;                    /* weight added so far */
    uint64_t off_cpu_ns;                    /* how much of that is not CPU time, in wall mode */
    uint64_t overcharged_ns; /* how much of that is known to be too much; sources set it on flush */
    const char *clock;       /* what drives the sampling, for the summary; a literal */

    /* The kernel's account of CPU time. */
    uint64_t reaped_cpu_ns;    /* of children that the recorder waited for */
    uint64_t accounted_cpu_ns; /* in earlier windows, or spent while paused */
    uint64_t paused_at_cpu_ns;
    /* Its pid and name, while there has been one process; after that the pid is -1. */
    struct sb_process only_process;
    SB_ARRAY(int) helpers; /* the recorder's own children, whose time is not the program's */
};

int sb_recording_create(enum sb_profile_kind kind, uint64_t period_ns, struct sb_recording **out);
void sb_recording_destroy(struct sb_recording *recording);

/* The recording owns the source from now on, even if this fails. */
int sb_recording_add_source(struct sb_recording *recording, struct sb_source *source);

/* Ends all sampling. The modules stay, for naming. */
void sb_recording_remove_sources(struct sb_recording *recording);

/* Serves the sources until `ended` is set. Returns the first failure of any. */
int sb_recording_run(struct sb_recording *recording);

/* Has every source add what is waiting in its buffers. */
void sb_recording_catch_up(struct sb_recording *recording);

/* Keeps a line to print after the summary. Repeats, and lines past the first few, are dropped. */
int sb_recording_note(struct sb_recording *recording, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

bool sb_recording_lists_helper(const struct sb_recording *recording, int pid);

/* Offers the process to each source. Returns whether one took it. */
bool sb_recording_hand_over(struct sb_recording *recording, int pid);

/* Walks a snapshot and stores its stack and labels, but adds no sample. */
int sb_recording_walk(struct sb_recording *recording, struct sb_process *process,
                      const struct sb_snapshot *snapshot, struct sb_walked *out);

/* Adds a sample of a walked stack, which may be repeated. */
int sb_recording_add_walked(struct sb_recording *recording, const struct sb_walked *walked,
                            uint64_t time_ns, uint64_t weight_ns);

/* Walks, calls the observer and adds. `out` may be NULL. */
int sb_recording_add_snapshot(struct sb_recording *recording, struct sb_process *process,
                              const struct sb_snapshot *snapshot, struct sb_walked *out);

/* `process` may be NULL, and `tid` 0. */
int sb_recording_add_unsampled(struct sb_recording *recording, const struct sb_process *process,
                               uint32_t tid, uint64_t time_ns, uint64_t weight_ns);

/* Notes CPU time that a program used before it could be sampled, so that the window's unsampled
 * time can be put down to the programs that caused it. */
int sb_recording_add_start_up(struct sb_recording *recording, const char *name, uint64_t cpu_ns);

/* Stops or resumes sampling. CPU time spent while paused is in no profile. */
void sb_recording_pause(struct sb_recording *recording, bool paused);

/* Flushes the sources, squares a CPU profile with the kernel's account, and starts the next window
 * at the same instant. The caller owns *out, whose profile has no names yet. */
int sb_recording_close_window(struct sb_recording *recording, struct sb_builder **out);

#endif
