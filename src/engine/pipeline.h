/* The one path of a snapshot from any source: it is walked, labelled and handed to the sink.
 *
 * Sources decide what each snapshot weighs, and send jobs here. Those run one at a time and in
 * order: at once, or through a queue on another thread. */
#ifndef SB_ENGINE_PIPELINE_H
#define SB_ENGINE_PIPELINE_H

#include "engine/process.h"
#include "engine/sample.h"
#include "unwind/jit.h"

#include <stdlib.h>

/* A walked stack with its labels, kept so that more time can be given to it. A zeroed one is empty.
 * Only jobs touch it. */
struct sb_kept_stack {
    SB_ARRAY(struct sb_frame) frames;
    SB_ARRAY(struct sb_frame_place) places;
    SB_ARRAY(char) names;
    SB_ARRAY(unsigned char) extra;
    enum sb_walk_end end;
    enum sb_gap gap; /* if it has no frames */
    bool blocked;
    size_t copied_bytes;
    char thread_name[SB_THREAD_NAME_BYTES];
};

enum sb_job_kind {
    SB_JOB_WALK,    /* adds a sample unless its value is 0; `kept` is optional */
    SB_JOB_REPEAT,  /* gives `kept` the snapshot's time and value, and its extra bytes if it has any
                     */
    SB_JOB_GAP,     /* time that no sample covers; `process` may be NULL */
    SB_JOB_ITEM,    /* `data` is an sb_item_request */
    SB_JOB_RELEASE, /* `data` has an sb_release or more, of the snapshot's time */
    SB_JOB_LOCK_CHARGES, /* `data` has an sb_lock_charge or more, of the snapshot's time */
    SB_JOB_OPEN_WAITS,   /* `data` has each sb_found_wait of the process at the snapshot's time */
    SB_JOB_MODULES,      /* `data` has the process's module entries */
    SB_JOB_SITES,        /* the snapshot defines sites of Python code; it has no process */
    SB_JOB_CALL,         /* calls `call`, once the jobs before it are done */
};

enum sb_board_occasion { SB_IN_PASSING, SB_AT_CUT, SB_AT_END };

enum { SB_JOB_MAX_ITEMS = 3 };

struct sb_job {
    enum sb_job_kind kind;
    struct sb_pipeline *pipeline;
    struct sb_process *process;
    struct sb_snapshot snapshot;
    struct sb_sample_info info;
    struct sb_kept_stack *kept;
    const void *data;
    size_t data_bytes;
    const struct stackbeat_item *items; /* more labels; such a job is never queued */
    size_t item_count;
    union {
        enum sb_gap gap;
        struct {
            const struct sb_walk *walk;   /* if it was done elsewhere; such a job is never queued */
            const struct sb_walk *kernel; /* optional: frames to put above those; the same holds */
            enum sb_walk_end *out_end;    /* optional, and left alone if the job is queued */
            _Atomic uint32_t *foreign_bytes; /* optional; raised if the walk runs off the copy */
        };
        struct {
            uint32_t max_count;
            bool has_unloaded;
        } modules;
        struct {
            enum sb_board_occasion occasion;
            uint64_t start_ns; /* what they waited before does not count */
        } open_waits;
        struct {
            void (*function)(void *argument);
            void *argument;
        } call;
    };
};

struct sb_pipeline;

/* The walker must outlive the pipeline. Others may share it and its module cache, but run no job
 * meanwhile. Frames in a module with the file name `hidden_file`, which may be NULL, are left out.
 */
int sb_pipeline_create(struct sb_walker *walker, const struct sb_sink *sink,
                       const char *hidden_file, struct sb_pipeline **out);
void sb_pipeline_destroy(struct sb_pipeline *pipeline);

/* Not during a walk. Names that it gives frames must last until the job is done. */
int sb_pipeline_add_unwinder(struct sb_pipeline *pipeline, const struct sb_unwinder *unwinder);

/* For a source that changes the process's address space itself. Not during a job. */
void sb_pipeline_find_hidden_modules(const struct sb_pipeline *pipeline,
                                     struct sb_process *process);

/* What the walks have seen of generated code. */
struct sb_jit *sb_pipeline_jit(const struct sb_pipeline *pipeline);

int sb_job_run(const struct sb_job *job);

static inline void sb_kept_stack_deinit(struct sb_kept_stack *kept)
{
    free(kept->frames.items);
    free(kept->places.items);
    free(kept->names.items);
    free(kept->extra.items);
}

#endif
