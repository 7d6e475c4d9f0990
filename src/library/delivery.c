#include "library/delivery.h"

#include "base/error.h"
#include "capture/agent_link.h"
#include "library/profiler.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* All profilers that run at one time share their files and unwind rules. */
static struct shared {
    size_t users;
    struct sb_module_cache *files;
    struct sb_walker *walker;
} shared;

static __thread struct sb_profiler_delivery *current;
static __thread const struct sb_walked_sample *current_sample;

const struct sb_walked_sample *sb_delivery_sample(void)
{
    return current_sample;
}

const struct stackbeat_profiler *sb_delivery_profiler(void)
{
    return current ? current->profiler : NULL;
}

struct sb_jit *sb_delivery_jit(void)
{
    return current && current->pipeline ? sb_pipeline_jit(current->pipeline) : NULL;
}

const char *sb_delivery_clock(void)
{
    return current ? current->profiler->collection.clock : NULL;
}

static void note_failure(struct sb_profiler_delivery *delivery, int result)
{
    if (result < 0 && delivery->failure == 0)
        delivery->failure = result;
}

static void before_walk(void *context, const struct sb_snapshot *snapshot)
{
    struct sb_profiler_delivery *delivery = context;
    struct stackbeat_profiler *profiler = delivery->profiler;

    if (profiler->options.before_walk)
        profiler->options.before_walk(profiler->options.context);
    note_failure(delivery,
                 sb_unwinders_prepare(&profiler->unwinders, delivery->pipeline, snapshot));
}

static size_t stack_size_bucket(size_t size_bytes)
{
    size_t bucket = 0;

    while (bucket < STACKBEAT_STACK_SIZE_BUCKETS - 1 && size_bytes >= (size_t)1024 << bucket)
        bucket++;
    return bucket;
}

static void count_sample(struct stackbeat_statistics *statistics,
                         const struct sb_walked_sample *walked,
                         const struct stackbeat_sample *sample, bool is_gap)
{
    sb_lock();
    statistics->samples_taken += sample->frame_count > 0;
    statistics->samples_dropped += sample->frame_count == 0 && !is_gap;
    statistics->samples_truncated += sample->truncated;
    statistics->items_dropped += walked->dropped_items;
    statistics->unsampled_ns += sample->frame_count == 0 ? sample->weight_ns : 0;
    statistics->pause_total_ns += walked->info.pause_ns;
    statistics->pause_max_ns = SB_MAX(statistics->pause_max_ns, walked->info.pause_ns);
    if (walked->copied_bytes > 0)
        statistics->stack_sizes[stack_size_bucket(walked->copied_bytes)]++;
    sb_unlock();
}

static int relay(struct sb_profiler_delivery *delivery, const struct sb_walked_sample *walked)
{
    /* What cannot be sent shows in the recording as unsampled. */
    if (sb_relay_encode(walked, &delivery->relayed) == 0)
        sb_agent_link()->send(SB_MESSAGE_WALKED, delivery->relayed.items, delivery->relayed.count);
    return 0;
}

static int add_sample(void *context, const struct sb_walked_sample *walked)
{
    struct sb_profiler_delivery *delivery = context;
    const struct stackbeat_builder *builder = &delivery->profiler->builder;
    const struct sb_snapshot *snapshot = walked->snapshot;

    if (walked->info.flags & SB_SAMPLE_RELAYED)
        return relay(delivery, walked);
    if (delivery->profiler->family)
        return delivery->profiler->family->add_sample(walked);
    int result = SB_ARRAY_RESERVE(&delivery->frames, walked->walk.frame_count);
    size_t frame_count = result == 0 ? walked->walk.frame_count : 0;
    bool is_gap =
        !frame_count && walked->gap != SB_GAP_LOST && !(walked->info.flags & SB_SAMPLE_FAILED);
    struct stackbeat_sample sample = {
        .time_ns = snapshot->time_ns,
        .weight_ns = snapshot->event ? 0 : snapshot->value,
        .thread = (int32_t)snapshot->tid,
        .blocked = snapshot->blocked,
        .truncated = frame_count > 0 && walked->walk.end != SB_WALK_COMPLETE,
        .continued_work = walked->continued_work,
        .thread_name = snapshot->thread_name,
        .frames = delivery->frames.items,
        .frame_count = frame_count,
        .items = walked->items,
        .item_count = walked->item_count,
        .type = snapshot->event ? snapshot->event->name : NULL,
        .unit = snapshot->event ? snapshot->event->unit : NULL,
        .value = snapshot->event ? snapshot->value : 0,
    };

    sample.recorded_bytes = sb_snapshot_part(snapshot, SB_PART_BUILDER, &sample.recorded);
    for (size_t i = 0; i < frame_count; i++)
        delivery->frames.items[i] = sb_public_frame(&walked->walk.frames[i], walked->places[i]);
    count_sample(&delivery->profiler->statistics, walked, &sample, is_gap);
    current_sample = walked;
    if (is_gap && builder->add_unsampled)
        builder->add_unsampled(builder->context, sample.thread, sample.weight_ns);
    if (!is_gap && builder->sample_completed)
        builder->sample_completed(builder->context, &sample);
    current_sample = NULL;
    return result;
}

static int add_item(void *context, uint32_t pid, const struct sb_item_request *request)
{
    const struct stackbeat_builder *builder =
        &((struct sb_profiler_delivery *)context)->profiler->builder;
    struct stackbeat_item item = sb_item_view(&request->item);

    (void)pid;
    if (request->whole_profile && builder->apply_to_profile)
        builder->apply_to_profile(builder->context, &item, request->thread);
    if (!request->whole_profile && builder->apply_to_period)
        builder->apply_to_period(builder->context, &item, request->thread, request->start_ns,
                                 request->end_ns);
    return 0;
}

void sb_delivery_start(struct sb_profiler_delivery *delivery, struct sb_process *process,
                       const struct stackbeat_profile_info *info)
{
    const struct stackbeat_builder *builder = &delivery->profiler->builder;
    const struct sb_family_hooks *family = delivery->profiler->family;
    const struct sb_sink sink = { delivery,
                                  add_sample,
                                  family && family->add_item ? family->add_item : add_item,
                                  before_walk,
                                  .wants_places = !family,
                                  .release = family ? family->add_release : NULL };

    shared.users++;
    if (process) {
        note_failure(delivery, (shared.files ? 0 : sb_module_cache_create(&shared.files))
                                   ?: (shared.walker ? 0 : sb_walker_create(&shared.walker))
                                   ?: sb_address_space_create(shared.files, &process->space)
                                   ?: sb_pipeline_create(shared.walker, &sink, NULL, &delivery->pipeline));
        delivery->profiler->unwinders.modules.space = process->space;
    }
    if (builder->profile_started)
        builder->profile_started(builder->context, info);
}

int sb_delivery_complete(struct sb_profiler_delivery *delivery,
                         const struct stackbeat_profile_info *info)
{
    const struct stackbeat_builder *builder = &delivery->profiler->builder;

    /* This sentence stands if the builder fails without leaving one. */
    sb_fail(EIO, "the profile's builder failed");
    int result =
        builder->profile_completed ? builder->profile_completed(builder->context, info) : 0;

    if (result >= 0 && delivery->failure < 0)
        return sb_fail(-delivery->failure, "the profile lacks samples or stacks: %s",
                       strerror(-delivery->failure));
    return result;
}

void sb_delivery_deinit(struct sb_profiler_delivery *delivery)
{
    sb_pipeline_destroy(delivery->pipeline);
    free(delivery->frames.items);
    free(delivery->relayed.items);
    if (--shared.users > 0)
        return;
    sb_walker_destroy(shared.walker);
    sb_module_cache_destroy(shared.files);
    shared = (struct shared){ 0 };
}

void sb_delivery_run(struct sb_profiler_delivery *delivery, const struct sb_job *job)
{
    struct sb_job own = *job;

    current = delivery;
    own.pipeline = delivery->pipeline;
    /* The last call frees the delivery. */
    if (job->kind == SB_JOB_CALL)
        sb_job_run(&own);
    else if (own.pipeline)
        note_failure(delivery, sb_job_run(&own));
    current = NULL;
}

void sb_delivery_after_fork(void)
{
    shared = (struct shared){ 0 };
}
