#include "engine/wall_stack.h"

#include "base/clock.h"
#include "labels/labels.h"

#include <errno.h>

/* A queued walk cannot ask for more of the stack, so it gets up to this much unasked. */
enum { QUEUED_COPY_BYTES = 1 << 20 };

static size_t read_remote_labels(void *wall_context, int32_t tid, void *buffer, size_t room)
{
    const struct sb_wall_context *context = wall_context;

    return sb_metadata_write_remote(context->stacks.memory_descriptor,
                                    context->process->labels_address, (uint32_t)tid, buffer, room);
}

static size_t add_python_frames(struct sb_wall_context *context, const struct sb_snapshot *snapshot,
                                size_t size_bytes)
{
    unsigned char *extra = context->terms->extra;
    size_t module_count = 0;

    if (!context->process->is_own) {
        while (sb_address_space_at(context->process->space, module_count))
            module_count++;
        sb_python_outside_search(&context->python, context->stacks.pid, snapshot->tid,
                                 module_count);
    }
    size_bytes = sb_python_outside_capture(&context->python, &context->stacks, snapshot->tid, true,
                                           extra, size_bytes);
    sb_recording_learn_python(
        context->terms->recording,
        &(struct sb_snapshot){ snapshot->time_ns, .extra = extra, .extra_bytes = size_bytes });
    return size_bytes;
}

bool sb_wall_capture_extra(struct sb_wall_thread *thread, struct sb_wall_context *context,
                           struct sb_snapshot *snapshot)
{
    struct sb_wall_terms *terms = context->terms;
    const struct sb_hooks remote = { context->process->labels_address ? SB_PART_LABELS + 1 : 0,
                                     .items = { [SB_PART_LABELS] = { read_remote_labels, context,
                                                                     false } } };
    size_t size_bytes =
        sb_hooks_run(terms->options.hooks ?: &remote, thread->watched.tid, 0, terms->extra);
    struct sb_thread_times after;

    if (snapshot->stacks[0].size_bytes > 0)
        size_bytes = add_python_frames(context, snapshot, size_bytes);
    if ((size_bytes > sizeof(struct sb_parts) || snapshot->go.place != SB_GO_UNKNOWN) &&
        (sb_blocked_thread_read_times(&thread->watched, context->stacks.pid, &after) < 0 ||
         sb_thread_has_run(&thread->watched.times, &after)))
        return false;
    snapshot->extra = terms->extra;
    snapshot->extra_bytes = size_bytes;
    return true;
}

int sb_wall_read_stack(struct sb_wall_thread *thread, struct sb_wall_context *context,
                       struct sb_snapshot *out)
{
    int state = sb_blocked_thread_look(&thread->watched, &context->stacks, sb_now_ns(), out);

    out->value = 0;
    if (state == SB_THREAD_READ)
        sb_go_stacks_add_blocked(&context->go, &context->stacks, &thread->go, out);
    if (state != SB_THREAD_READ || sb_wall_capture_extra(thread, context, out))
        return state;
    sb_blocked_thread_forget_stack(&thread->watched);
    return SB_THREAD_RUNNING;
}

int sb_wall_keep_stack(struct sb_wall_thread *thread, struct sb_wall_context *context,
                       const struct sb_snapshot *snapshot)
{
    struct sb_recording *recording = context->terms->recording;
    enum sb_walk_end end;
    struct sb_job job = { SB_JOB_WALK, .process = context->process, .snapshot = *snapshot,
                          .kept = &thread->blocked.kept, .out_end = &end };
    int state = SB_THREAD_READ;
    bool wants_more = true;

    while (state == SB_THREAD_READ && wants_more) {
        end = thread->watched.window.filled && job.snapshot.stacks[0].size_bytes < QUEUED_COPY_BYTES
                  ? SB_WALK_STACK_CUT
                  : SB_WALK_COMPLETE;
        thread->blocked.generation = recording->generation;
        if (sb_recording_submit(recording, &job) < 0)
            state = -ENOMEM;
        else if ((wants_more = end == SB_WALK_STACK_CUT &&
                               sb_blocked_thread_widen(&thread->watched, &context->stacks)))
            state = sb_wall_read_stack(thread, context, &job.snapshot);
    }
    thread->blocked.is_set = state == SB_THREAD_READ;
    return state;
}
