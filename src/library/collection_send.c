/* Turns captures into events, and counts them. */
#include "base/clock.h"
#include "library/collection.h"
#include "library/event_queue.h"
#include "library/profiler.h"

#include <string.h>

enum { DEEP_STACK_BYTES = 64 << 10 };

bool sb_collection_is_wall(const struct sb_collection *collection)
{
    return collection->profiler->options.clock == STACKBEAT_CLOCK_WALL;
}

bool sb_collection_counts_rounds(const struct sb_collection *collection)
{
    return sb_collection_is_wall(collection) && collection->profiler->options.thread < 0;
}

bool sb_collection_has_enough(const struct sb_collection *collection)
{
    uint32_t wanted = collection->profiler->options.sample_count;

    return wanted != 0 && collection->counted >= wanted;
}

static bool takes_samples(const struct sb_collection *collection)
{
    return sb_collection_counts_rounds(collection) || !sb_collection_has_enough(collection);
}

static void count(struct sb_collection *collection, const struct sb_snapshot *snapshot)
{
    if (sb_collection_counts_rounds(collection))
        return;
    collection->counted++;
    if (sb_collection_has_enough(collection))
        collection->end_ns = SB_MIN(collection->end_ns, snapshot->time_ns + 1);
}

static void send_modules(struct sb_collection *collection, uint64_t for_time_ns)
{
    struct sb_loader_view *view = &collection->instruments->loader;

    if (view->looked_ns <= for_time_ns)
        sb_loader_view_look(view);
    if (collection->modules_version == view->version)
        return;
    collection->modules_version = view->version;
    sb_event_send(&(struct sb_event){
        .kind = SB_EVENT_MODULES,
        .profiler = collection->profiler,
        .data = { { view->certain.entries.items,
                    view->certain.entries.count * sizeof(struct sb_loader_entry) },
                  { view->certain.paths.items, view->certain.paths.count } },
    });
}

bool sb_collection_send_sample(struct sb_collection *collection, enum sb_event_kind kind,
                               struct sb_sampled_thread *thread, const struct sb_snapshot *snapshot,
                               uint32_t pause_ns, bool may_retry)
{
    bool needs_more_stack = false;
    struct sb_event event = {
        .kind = kind,
        .profiler = collection->profiler,
        .thread = thread,
        .snapshot = *snapshot,
        .pause_ns = pause_ns,
        .needs_more_stack = may_retry ? &needs_more_stack : NULL,
        .data = { { snapshot->stacks[0].bytes, snapshot->stacks[0].size_bytes },
                  { snapshot->stacks[1].bytes, snapshot->stacks[1].size_bytes },
                  { snapshot->extra, snapshot->extra_bytes } },
    };

    if (!takes_samples(collection))
        return true;
    if (snapshot->thread_name[0])
        memcpy(thread->name, snapshot->thread_name, sizeof thread->name);
    memcpy(event.snapshot.thread_name, thread->name, sizeof thread->name);
    if (kind == SB_EVENT_SAMPLE)
        send_modules(collection, snapshot->time_ns);
    collection->instruments->copied_deep_stack |= snapshot->stacks[0].size_bytes > DEEP_STACK_BYTES;
    sb_event_send(&event);
    if (needs_more_stack)
        return false;
    collection->charged_ns += snapshot->weight_ns;
    count(collection, snapshot);
    return true;
}

void sb_collection_send_gap(struct sb_collection *collection, enum sb_event_kind kind,
                            struct sb_sampled_thread *thread, uint64_t weight_ns)
{
    struct sb_snapshot snapshot = { .time_ns = sb_now_ns(), .weight_ns = weight_ns };

    if (kind == SB_EVENT_FAILED) {
        sb_collection_send_sample(collection, kind, thread, &snapshot, 0, false);
        return;
    }
    collection->charged_ns += weight_ns;
    sb_event_send(&(struct sb_event){
        .kind = kind, .profiler = collection->profiler, .thread = thread, .snapshot = snapshot });
}
