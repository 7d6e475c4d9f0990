#include "engine/pipeline.h"

#include "base/clock.h"
#include "base/error.h"
#include "capture/heap_link.h"
#include "capture/hooks.h"
#include "engine/lock_ledger.h"
#include "labels/format.h"
#include "python/unwinder.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define MIN_MAPS_INTERVAL_NS (20 * SB_NS_PER_MS)
#define MAX_MAPS_INTERVAL_NS (2 * SB_NS_PER_S)

enum { REMEMBERED_THREADS = 1024, MAX_WRAPPER_FRAMES = 12 };

struct sb_pipeline {
    struct sb_walker *walker;
    struct sb_sink sink;
    const char *hidden_file;
    struct sb_jit *jit;
    struct sb_python_unwinder python;
    struct sb_unwinder_chain unwinders;
    SB_ARRAY(struct sb_frame_place) places; /* of the latest walk */
    SB_ARRAY(struct sb_frame) shown_frames, joined_frames;
    struct {
        uint32_t tid, work_id;
    } latest_work[REMEMBERED_THREADS];
    struct sb_decoded_metadata metadata;
};

/* The last link of the chain: runtime addresses can be had only during the walk. */
static void collect_places(void *context, struct sb_cursor *cursor)
{
    struct sb_pipeline *pipeline = context;
    size_t count = sb_cursor_frame_count(cursor);

    if (SB_ARRAY_RESERVE(&pipeline->places, count) < 0)
        return;
    while (pipeline->places.count < count) {
        pipeline->places.items[pipeline->places.count] =
            sb_cursor_frame_place(cursor, pipeline->places.count);
        pipeline->places.count++;
    }
}

int sb_pipeline_create(struct sb_walker *walker, const struct sb_sink *sink,
                       const char *hidden_file, struct sb_pipeline **out)
{
    struct sb_pipeline *pipeline = calloc(1, sizeof *pipeline);

    if (!pipeline)
        return sb_fail_no_memory();
    pipeline->walker = walker;
    pipeline->sink = *sink;
    pipeline->hidden_file = hidden_file;

    /* These have the lowest priority, and are the oldest, so that all others go first. */
    const struct sb_unwinder last = { INT_MIN, pipeline, .end_walk = collect_places };
    const struct sb_unwinder python = sb_python_unwinder(&pipeline->python);
    int result = (sink->wants_places ? sb_pipeline_add_unwinder(pipeline, &last) : 0)
                     ?: sb_pipeline_add_unwinder(pipeline, &python);
    if (result == 0)
        result = sb_jit_create(&pipeline->jit);
    if (result == 0) {
        struct sb_unwinder jit = sb_jit_unwinder(pipeline->jit);

        jit.priority = INT_MIN;
        result = sb_pipeline_add_unwinder(pipeline, &jit);
    }
    if (result < 0)
        sb_pipeline_destroy(pipeline);
    else
        *out = pipeline;
    return result;
}

void sb_pipeline_destroy(struct sb_pipeline *pipeline)
{
    if (!pipeline)
        return;
    sb_unwinder_chain_deinit(&pipeline->unwinders);
    sb_jit_destroy(pipeline->jit);
    sb_python_unwinder_deinit(&pipeline->python);
    free(pipeline->places.items);
    free(pipeline->shown_frames.items);
    free(pipeline->joined_frames.items);
    free(pipeline);
}

int sb_pipeline_add_unwinder(struct sb_pipeline *pipeline, const struct sb_unwinder *unwinder)
{
    return sb_unwinder_chain_add(&pipeline->unwinders, unwinder);
}

struct sb_jit *sb_pipeline_jit(const struct sb_pipeline *pipeline)
{
    return pipeline->jit;
}

static bool has_unknown_code(const struct sb_walk *walk)
{
    for (size_t i = 0; i < walk->frame_count; i++)
        if (!walk->frames[i].name &&
            (!walk->frames[i].module ||
             sb_module_kind(walk->frames[i].module) == SB_MODULE_NON_NATIVE))
            return true;
    return false;
}

/* For code that the loader did not announce. Generated code is never found, so ask ever less. */
static bool consult_maps(struct sb_process *process, uint64_t time_ns)
{
    if (process->pid == 0 || process->has_unloaded || time_ns < process->next_maps_read_ns)
        return false;
    uint64_t interval_ns = SB_MAX(2 * process->maps_read_interval_ns, MIN_MAPS_INTERVAL_NS);

    process->maps_read_interval_ns = SB_MIN(interval_ns, MAX_MAPS_INTERVAL_NS);
    process->next_maps_read_ns = sb_now_ns() + process->maps_read_interval_ns;
    size_t known_count = 0;
    while (sb_address_space_at(process->space, known_count))
        known_count++;
    return sb_address_space_add_from_proc(process->space, sb_process_proc_id(process)) == 0 &&
           sb_address_space_at(process->space, known_count);
}

static int walk_once(const struct sb_job *job, struct sb_walk *out)
{
    struct sb_pipeline *pipeline = job->pipeline;

    pipeline->places.count = 0;
    int result = sb_walker_walk_chain(pipeline->walker, job->process->space, &pipeline->unwinders,
                                      &job->snapshot, out);
    return result == 0 && pipeline->sink.wants_places && pipeline->places.count != out->frame_count
               ? sb_fail_no_memory()
               : result;
}

static bool has_file_name(const struct sb_module *module, const char *name)
{
    const char *slash = module ? strrchr(sb_module_identity(module)->path, '/') : NULL;

    return slash && strcmp(slash + 1, name) == 0;
}

static bool is_hidden(const struct sb_process *process, const struct sb_module *module)
{
    return module && (module == process->hidden_module || module == process->heap_module ||
                      module == process->locks_module);
}

/* The first frame of an event is that of our own function, which took the snapshot. Where a wrapper
 * did so, the stack begins at the program's call of the outermost wrapper. */
static size_t count_own_frames(const struct sb_snapshot *snapshot, const struct sb_walk *walk)
{
    size_t count = snapshot->event && walk->frame_count > 1;

    for (size_t i = 1; snapshot->subject.kind && i + 1 < walk->frame_count; i++)
        if (i < MAX_WRAPPER_FRAMES && walk->frames[i].module == walk->frames[0].module)
            count = i + 1;
    return count;
}

/* Wrappers are not the program's code, so their time goes to their callers. */
static void hide_frames(struct sb_pipeline *pipeline, struct sb_process *process,
                        struct sb_walk *walk)
{
    size_t shown = 0, first = 0;

    while (first < walk->frame_count && !is_hidden(process, walk->frames[first].module))
        first++;
    if (first == walk->frame_count ||
        SB_ARRAY_RESERVE(&pipeline->shown_frames, walk->frame_count) < 0)
        return;
    for (size_t i = 0; i < walk->frame_count; i++)
        if (!is_hidden(process, walk->frames[i].module))
            pipeline->shown_frames.items[shown++] = walk->frames[i];
    if (shown > 0)
        *walk = (struct sb_walk){ pipeline->shown_frames.items, shown, walk->end };
}

static int walk_snapshot(const struct sb_job *job, struct sb_walked_sample *sample)
{
    struct sb_pipeline *pipeline = job->pipeline;
    const struct sb_snapshot *snapshot = &job->snapshot;
    struct sb_walk *walk = &sample->walk;

    if (pipeline->sink.before_walk)
        pipeline->sink.before_walk(pipeline->sink.context, snapshot);
    if (!job->process->is_own)
        sb_jit_select_process(pipeline->jit, (uint32_t)job->process->pid);
    int result = walk_once(job, walk);
    if (result == 0 && has_unknown_code(walk) && consult_maps(job->process, snapshot->time_ns))
        result = walk_once(job, walk);
    if (result < 0)
        return result;

    sample->places = pipeline->places.items;
    sample->copied_bytes = sb_snapshot_stack_bytes(snapshot);
    size_t own_count = count_own_frames(snapshot, walk);
    if (own_count > 0) {
        *walk =
            (struct sb_walk){ walk->frames + own_count, walk->frame_count - own_count, walk->end };
        sample->places = sample->places ? sample->places + own_count : NULL;
    }
    hide_frames(pipeline, job->process, walk);
    if (job->out_end)
        *job->out_end = walk->end;
    if (job->foreign_bytes && walk->end == SB_WALK_STACK_CUT &&
        *job->foreign_bytes < 2 * snapshot->stacks[0].size_bytes)
        *job->foreign_bytes = 2 * (uint32_t)snapshot->stacks[0].size_bytes;
    return 0;
}

static int keep_extra(struct sb_kept_stack *kept, const struct sb_snapshot *snapshot)
{
    kept->extra.count = 0;
    if (SB_ARRAY_RESERVE(&kept->extra, snapshot->extra_bytes) < 0)
        return -ENOMEM;
    if (snapshot->extra_bytes > 0)
        memcpy(kept->extra.items, snapshot->extra, snapshot->extra_bytes);
    kept->extra.count = snapshot->extra_bytes;
    return 0;
}

static int keep(struct sb_kept_stack *kept, const struct sb_walked_sample *sample)
{
    const struct sb_walk *walk = &sample->walk;
    size_t name_bytes = 0, place_count = sample->places ? walk->frame_count : 0;

    for (size_t i = 0; i < walk->frame_count; i++)
        name_bytes += walk->frames[i].name ? strlen(walk->frames[i].name) + 1 : 0;
    if (SB_ARRAY_RESERVE(&kept->frames, walk->frame_count) < 0 ||
        SB_ARRAY_RESERVE(&kept->places, place_count) < 0 ||
        SB_ARRAY_RESERVE(&kept->names, name_bytes) < 0 || keep_extra(kept, sample->snapshot) < 0)
        return sb_fail_no_memory();

    char *name = kept->names.items;
    for (size_t i = 0; i < walk->frame_count; i++) {
        kept->frames.items[i] = walk->frames[i];
        if (place_count > 0)
            kept->places.items[i] = sample->places[i];
        if (walk->frames[i].name) {
            kept->frames.items[i].name = name;
            name = stpcpy(name, walk->frames[i].name) + 1;
        }
    }
    kept->frames.count = walk->frame_count;
    kept->end = walk->end;
    kept->gap = sample->gap;
    kept->blocked = sample->snapshot->blocked;
    kept->copied_bytes = sample->snapshot->value ? 0 : sample->copied_bytes;
    memcpy(kept->thread_name, sample->snapshot->thread_name, sizeof kept->thread_name);
    return 0;
}

static int label_and_add(const struct sb_job *job, struct sb_walked_sample *sample)
{
    struct sb_pipeline *pipeline = job->pipeline;
    struct sb_decoded_metadata *metadata = &pipeline->metadata;
    const struct sb_snapshot *snapshot = sample->snapshot;
    const void *bytes;
    size_t size_bytes = sb_snapshot_part(snapshot, SB_PART_LABELS, &bytes);

    if (size_bytes > 0) {
        sb_metadata_decode(bytes, size_bytes, metadata);
        sample->items = metadata->items;
        sample->item_count = metadata->count;
        sample->dropped_items = metadata->header.dropped;
    }
    if (size_bytes > 0 && !snapshot->event && !(job->info.flags & SB_SAMPLE_RELAYED)) {
        __auto_type latest = &pipeline->latest_work[snapshot->tid % REMEMBERED_THREADS];

        sample->continued_work = latest->tid == snapshot->tid && latest->work_id != 0 &&
                                 latest->work_id == metadata->header.work_id;
        latest->tid = snapshot->tid;
        latest->work_id = metadata->header.work_id;
    }
    if (job->item_count > 0) {
        size_t count = SB_MIN(sample->item_count, SB_METADATA_MAX_ITEMS - job->item_count);

        memcpy(metadata->items + count, job->items, job->item_count * sizeof *job->items);
        sample->items = metadata->items;
        sample->item_count = count + job->item_count;
    }
    if (job->process) {
        sample->pid = (uint32_t)job->process->pid;
        sample->process_name = job->process->name;
        sample->command = job->process->command;
    }
    sample->info = job->info;
    return pipeline->sink.add(pipeline->sink.context, sample);
}

static int put_kernel_above(struct sb_pipeline *pipeline, const struct sb_walk *kernel,
                            struct sb_walk *walk)
{
    size_t count = kernel->frame_count + walk->frame_count;

    if (kernel->frame_count == 0 || walk->frame_count == 0)
        return 0;
    if (SB_ARRAY_RESERVE(&pipeline->joined_frames, count) < 0)
        return sb_fail_no_memory();
    memcpy(mempcpy(pipeline->joined_frames.items, kernel->frames,
                   kernel->frame_count * sizeof *walk->frames),
           walk->frames, walk->frame_count * sizeof *walk->frames);
    *walk = (struct sb_walk){ pipeline->joined_frames.items, count, walk->end };
    return 0;
}

static int run_walk(const struct sb_job *job)
{
    struct sb_walked_sample sample = { .snapshot = &job->snapshot, .gap = SB_GAP_LOST };
    int result = 0;

    if (job->kept)
        job->kept->frames.count = 0;
    if (job->info.flags & SB_SAMPLE_IN_STEP)
        sample.gap = SB_GAP_IN_STEP;
    else if (job->walk)
        sample.walk = *job->walk;
    else if ((result = walk_snapshot(job, &sample)) < 0)
        sample.walk.frame_count = 0;
    if (result == 0 && job->kept)
        result = keep(job->kept, &sample);
    if (result == 0 && job->kernel)
        result = put_kernel_above(job->pipeline, job->kernel, &sample.walk);
    return (job->snapshot.value ? label_and_add(job, &sample) : 0) ?: result;
}

/* It is no sample yet, but a stack for the ledger to make samples of. */
static int run_lock_walk(const struct sb_job *job)
{
    struct sb_walked_sample sample = { .snapshot = &job->snapshot };
    struct sb_kept_stack *kept = sb_lock_ledger_make_room(job, sb_job_run);

    return kept ? walk_snapshot(job, &sample) ?: keep(kept, &sample) ?: sb_lock_ledger_note_stack(job) : 0;
}

static int run_repeat(const struct sb_job *job)
{
    struct sb_kept_stack *kept = job->kept;
    struct sb_snapshot snapshot = job->snapshot;
    struct sb_walked_sample sample = {
        .snapshot = &snapshot,
        .walk = { kept->frames.items, kept->frames.count, kept->end },
        .places = kept->places.items,
        .gap = kept->gap == SB_GAP_IN_STEP ? SB_GAP_IN_STEP : SB_GAP_LOST,
        .copied_bytes = kept->copied_bytes,
    };
    int result = snapshot.extra ? keep_extra(kept, &snapshot) : 0;

    kept->copied_bytes = 0;
    snapshot.extra = kept->extra.items;
    snapshot.extra_bytes = kept->extra.count;
    snapshot.blocked = kept->blocked;
    memcpy(snapshot.thread_name, kept->thread_name, sizeof snapshot.thread_name);
    return label_and_add(job, &sample) ?: result;
}

void sb_pipeline_find_hidden_modules(const struct sb_pipeline *pipeline, struct sb_process *process)
{
    const struct sb_mapping *mapping;

    process->hidden_module = process->heap_module = process->locks_module = NULL;
    for (size_t i = 0; pipeline->hidden_file && (mapping = sb_address_space_at(process->space, i));
         i++)
        if (has_file_name(mapping->module, pipeline->hidden_file))
            process->hidden_module = mapping->module;
        else if (has_file_name(mapping->module, SB_HEAP_FILE))
            process->heap_module = mapping->module;
        else if (has_file_name(mapping->module, SB_LOCKS_FILE))
            process->locks_module = mapping->module;
}

static int load_modules(const struct sb_job *job)
{
    struct sb_process *process = job->process;
    const struct sb_mapping *mapping;
    /* No process has the highest pid, so an unknown one leaves only the path to try. */
    int result = sb_address_space_load(process->space,
                                       process->pid ? sb_process_proc_id(process) : INT32_MAX,
                                       job->data, job->data_bytes, job->modules.max_count);

    process->has_unloaded = job->modules.has_unloaded;
    process->next_maps_read_ns = 0;
    /* The loader lists the executable first. */
    mapping = result > 0
                  ? sb_address_space_find(process->space,
                                          ((const struct sb_module_entry *)job->data)->module.start)
                  : NULL;
    process->executable = mapping ? mapping->module : NULL;
    sb_pipeline_find_hidden_modules(job->pipeline, process);
    sb_lock_ledger_follow_modules(process->locks, process->space);
    return SB_MIN(result, 0);
}

static int run_releases(const struct sb_job *job)
{
    const struct sb_sink *sink = &job->pipeline->sink;
    const struct sb_release *releases = job->data;
    int result = 0;

    for (size_t i = 0; sink->release && i < job->data_bytes / sizeof *releases; i++)
        result = sink->release(sink->context, job->process, job->snapshot.time_ns, &releases[i])
                     ?: result;
    return result;
}

int sb_job_run(const struct sb_job *job)
{
    switch (job->kind) {
    case SB_JOB_WALK:
        return job->snapshot.subject.kind == SB_SUBJECT_LOCK_STACK ? run_lock_walk(job)
                                                                   : run_walk(job);
    case SB_JOB_REPEAT:
        return run_repeat(job);
    case SB_JOB_GAP:
        return label_and_add(
            job, &(struct sb_walked_sample){ .snapshot = &job->snapshot, .gap = job->gap });
    case SB_JOB_ITEM:
        return job->pipeline->sink.label(job->pipeline->sink.context, (uint32_t)job->process->pid,
                                         job->data);
    case SB_JOB_RELEASE:
        return run_releases(job);
    case SB_JOB_LOCK_CHARGES:
    case SB_JOB_OPEN_WAITS:
        return sb_lock_ledger_run(job, sb_job_run);
    case SB_JOB_MODULES:
        return load_modules(job);
    case SB_JOB_SITES:
        return sb_python_sites_learn(&job->pipeline->python.sites, &job->snapshot);
    case SB_JOB_CALL:
        job->call.function(job->call.argument);
    }
    return 0;
}
