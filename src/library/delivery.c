#include "library/delivery.h"

#include "base/error.h"
#include "library/profiler.h"
#include "library/sampling_thread.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Thread-local storage lies above a thread's frames. This much of it is worth not copying. */
    WASTED_COPY_BYTES = 8 << 10,
    ROOT_FRAME_BYTES = 256,
};

static __thread struct sb_delivery *current;

struct sb_jit *sb_delivery_jit(void)
{
    return current ? current->walks.jit : NULL;
}

static void note_failure(struct sb_delivery *delivery, int result)
{
    if (result < 0 && delivery->failure == 0)
        delivery->failure = result;
}

static void start(const struct sb_event *event)
{
    struct stackbeat_profiler *profiler = event->profiler;
    struct sb_delivery *delivery = &profiler->delivery;
    const struct stackbeat_builder *builder = &profiler->hooks.builder;

    note_failure(delivery, sb_walks_init(&delivery->walks, &profiler->hooks));
    delivery->metadata = malloc(sizeof *delivery->metadata);
    note_failure(delivery, delivery->metadata ? 0 : -ENOMEM);
    if (builder->profile_started)
        builder->profile_started(builder->context, &event->info);
}

static void load_modules(const struct sb_event *event)
{
    struct sb_delivery *delivery = &event->profiler->delivery;
    size_t count = event->data[0].size_bytes / sizeof(struct sb_loader_entry);
    int result = -ENOMEM;

    if (delivery->walks.modules.space && count > 0)
        result = sb_module_cache_load(&delivery->walks.modules, event->data[0].bytes, count,
                                      event->data[1].bytes);
    delivery->modules_are_known = result == 0;
    note_failure(delivery, result);
}

static void advise_sampler(struct sb_thread_delivery *thread, const struct sb_stack_copy *copy,
                           const struct sb_walked_stack *stack)
{
    uint64_t root_sp = stack->frames.items[stack->frames.count - 1].stack_pointer;

    if (stack->end == SB_WALK_STACK_CUT)
        thread->stack_was_cut = true;
    else if (stack->end == SB_WALK_COMPLETE && root_sp >= copy->address &&
             root_sp + WASTED_COPY_BYTES < copy->address + copy->size_bytes)
        thread->stack_top = root_sp + ROOT_FRAME_BYTES;
}

static void walk(const struct sb_event *event, struct sb_walked_stack *stack)
{
    struct stackbeat_profiler *profiler = event->profiler;
    struct sb_snapshot snapshot = event->snapshot;

    for (size_t i = 0; i < SB_SNAPSHOT_STACKS; i++)
        snapshot.stacks[i].bytes = event->data[i].bytes;
    snapshot.extra = event->data[SB_EVENT_EXTRA].bytes;
    stack->frames.count = 0;
    if (profiler->options.before_walk)
        profiler->options.before_walk(profiler->options.context);
    if (profiler->delivery.modules_are_known)
        note_failure(&profiler->delivery,
                     sb_walks_run(&profiler->delivery.walks, &snapshot, stack));
}

/* Returns how many items did not fit. */
static uint32_t add_captured(const struct sb_event *event, struct stackbeat_sample *sample)
{
    const struct sb_captured *captured = event->data[SB_EVENT_EXTRA].bytes;
    struct sb_decoded_metadata *metadata = event->profiler->delivery.metadata;
    struct sb_thread_delivery *thread = &event->thread->delivery;
    const void *bytes;

    if (!captured || !metadata)
        return 0;
    size_t size_bytes = sb_captured_part(captured, SB_PART_METADATA, &bytes);
    sb_metadata_decode(bytes, size_bytes, metadata);
    sample->items = metadata->items;
    sample->item_count = metadata->count;
    sample->recorded_bytes = sb_captured_part(captured, SB_PART_BUILDER, &sample->recorded);
    sample->continued_work = thread->work_id != 0 && thread->work_id == metadata->header.work_id;
    thread->work_id = metadata->header.work_id;
    return metadata->header.dropped;
}

static size_t stack_size_bucket(size_t size_bytes)
{
    size_t bucket = 0;

    while (bucket < STACKBEAT_STACK_SIZE_BUCKETS - 1 && size_bytes >= (size_t)1024 << bucket)
        bucket++;
    return bucket;
}

static void count_sample(const struct sb_event *event, const struct stackbeat_sample *sample,
                         uint32_t items_dropped)
{
    struct stackbeat_statistics *statistics = &event->profiler->statistics;

    sb_lock();
    statistics->samples_taken += sample->frame_count > 0;
    statistics->samples_dropped += sample->frame_count == 0;
    statistics->samples_truncated += sample->truncated;
    statistics->items_dropped += items_dropped;
    statistics->unsampled_ns += sample->frame_count == 0 ? sample->weight_ns : 0;
    statistics->pause_total_ns += event->pause_ns;
    statistics->pause_max_ns = SB_MAX(statistics->pause_max_ns, event->pause_ns);
    if (event->kind == SB_EVENT_SAMPLE)
        statistics->stack_sizes[stack_size_bucket(event->data[0].size_bytes +
                                                  event->data[1].size_bytes)]++;
    sb_unlock();
}

static void deliver_sample(const struct sb_event *event)
{
    const struct stackbeat_builder *builder = &event->profiler->hooks.builder;
    const struct sb_snapshot *snapshot = &event->snapshot;
    struct sb_thread_delivery *thread = &event->thread->delivery;
    struct sb_walked_stack *stack =
        snapshot->blocked ? &thread->blocked_stack : &event->profiler->delivery.stack;

    if (event->kind == SB_EVENT_SAMPLE)
        walk(event, stack);
    size_t frame_count = event->kind == SB_EVENT_FAILED ? 0 : stack->frames.count;
    if (event->kind == SB_EVENT_SAMPLE && frame_count > 0) {
        if (stack->end == SB_WALK_STACK_CUT && event->needs_more_stack) {
            *event->needs_more_stack = true;
            return;
        }
        if (!snapshot->blocked)
            advise_sampler(thread, &snapshot->stacks[0], stack);
    }

    struct stackbeat_sample sample = {
        .time_ns = snapshot->time_ns,
        .weight_ns = snapshot->weight_ns,
        .thread = (int32_t)event->thread->tid,
        .blocked = snapshot->blocked,
        .truncated = frame_count > 0 && stack->end != SB_WALK_COMPLETE,
        .thread_name = snapshot->thread_name,
        .frames = stack->frames.items,
        .frame_count = frame_count,
    };
    count_sample(event, &sample, add_captured(event, &sample));
    if (builder->sample_completed)
        builder->sample_completed(builder->context, &sample);
}

static void deliver_unsampled(const struct sb_event *event)
{
    const struct stackbeat_builder *builder = &event->profiler->hooks.builder;

    sb_lock();
    event->profiler->statistics.unsampled_ns += event->snapshot.weight_ns;
    sb_unlock();
    if (builder->add_unsampled)
        builder->add_unsampled(builder->context, event->thread ? (int32_t)event->thread->tid : 0,
                               event->snapshot.weight_ns);
}

static void deliver_item(const struct stackbeat_builder *builder,
                         const struct sb_item_request *request)
{
    struct stackbeat_item item = sb_item_view(&request->item);

    if (request->whole_profile && builder->apply_to_profile)
        builder->apply_to_profile(builder->context, &item, request->thread);
    if (!request->whole_profile && builder->apply_to_period)
        builder->apply_to_period(builder->context, &item, request->thread, request->start_ns,
                                 request->end_ns);
}

static void complete(const struct sb_event *event)
{
    struct stackbeat_profiler *profiler = event->profiler;
    struct sb_delivery *delivery = &profiler->delivery;
    const struct stackbeat_builder *builder = &profiler->hooks.builder;
    int result = 0;

    /* This sentence stands if the builder fails without leaving one. */
    sb_fail(EIO, "the profile's builder failed");
    if (builder->profile_completed)
        result = builder->profile_completed(builder->context, &event->info);
    if (result >= 0 && delivery->failure < 0)
        result = sb_fail(-delivery->failure, "some samples have no stack: %s",
                         strerror(-delivery->failure));
    sb_profiler_set_result(profiler, result);

    sb_profiler_destroy_hooks(profiler);
    sb_walked_stack_deinit(&delivery->stack);
    sb_walks_deinit(&delivery->walks);
    free(delivery->metadata);
    sb_sampling_thread_complete(profiler);
}

void sb_delivery_handle(const struct sb_event *event)
{
    current = &event->profiler->delivery;
    switch (event->kind) {
    case SB_EVENT_STARTED:
        start(event);
        break;
    case SB_EVENT_MODULES:
        load_modules(event);
        break;
    case SB_EVENT_SAMPLE:
    case SB_EVENT_REPEAT:
    case SB_EVENT_FAILED:
        deliver_sample(event);
        break;
    case SB_EVENT_UNSAMPLED:
        deliver_unsampled(event);
        break;
    case SB_EVENT_ITEM:
        deliver_item(&event->profiler->hooks.builder, event->data[0].bytes);
        break;
    case SB_EVENT_THREAD_ENDED:
        sb_walked_stack_deinit(&event->thread->delivery.blocked_stack);
        free(event->thread);
        break;
    case SB_EVENT_COMPLETED:
        complete(event);
        break;
    }
    current = NULL;
}
