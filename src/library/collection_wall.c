/* A round on the wall clock. A blocked thread is read where it sleeps. A running one is not
 * signalled, since it might block before the signal came: the time is owed to the next capture by
 * its CPU timer. */
#include "base/clock.h"
#include "library/collection.h"
#include "library/event_queue.h"
#include "library/profiler.h"

#include <errno.h>

enum {
    /* With more threads than this, long sleepers are looked at less often, with more weight. */
    FEW_THREADS = 16,
    /* A queued walk cannot ask for more of the stack, so it gets up to this much at once. */
    QUEUED_COPY_BYTES = 1 << 20,
};

/* A thread that uses this much CPU without a capture has the signal blocked. */
#define SILENCE_NS (100 * SB_NS_PER_MS)

static void owe(struct sb_collection *collection, struct sb_sampled_thread *thread,
                uint64_t weight_ns)
{
    uint64_t cpu_ns = thread->blocked.times.running_ns;

    if (thread->owed_ns == 0)
        thread->owed_since_cpu_ns = cpu_ns;
    thread->owed_ns += weight_ns;
    thread->charged_until_cpu_ns += weight_ns;
    if (collection->phase != SB_COLLECTION_RUNNING ||
        (sb_sampled_thread_arm(collection, thread) &&
         cpu_ns < thread->owed_since_cpu_ns + SILENCE_NS))
        return;
    sb_collection_send_gap(collection, SB_EVENT_FAILED, thread, thread->owed_ns);
    thread->owed_ns = 0;
}

/* Runs the capture hooks. Returns false if the thread has run since its stack was read. */
static bool capture_extra(struct sb_collection *collection, struct sb_sampled_thread *thread,
                          struct sb_snapshot *snapshot)
{
    unsigned char *buffer = collection->instruments->captured;
    uint64_t cpu_ns;

    snapshot->time_ns = sb_now_ns();
    snapshot->extra = buffer;
    snapshot->extra_bytes = sb_capture_hooks_run_for_blocked(
        &collection->profiler->hooks, thread->tid, buffer, SB_CAPTURED_MAX_BYTES);
    return snapshot->extra_bytes == sizeof(struct sb_captured) ||
           (sb_thread_cpu_ns(thread->tid, &cpu_ns) && cpu_ns == thread->blocked.times.running_ns);
}

/* Returns false if the look was taken back, to be made again with more of the stack. */
static bool send_blocked(struct sb_collection *collection, struct sb_sampled_thread *thread,
                         enum sb_event_kind kind, struct sb_snapshot *snapshot)
{
    struct sb_stack_reader *reader = &collection->instruments->reader;

    if (kind == SB_EVENT_SAMPLE && thread->blocked.window.filled &&
        snapshot->stacks[0].size_bytes < QUEUED_COPY_BYTES && sb_event_queue_is_in_use() &&
        sb_blocked_thread_widen(&thread->blocked, reader))
        return false;
    if (!capture_extra(collection, thread, snapshot)) {
        sb_blocked_thread_forget_stack(&thread->blocked);
        owe(collection, thread, snapshot->weight_ns);
        return true;
    }
    if (!sb_collection_send_sample(collection, kind, thread, snapshot, 0, true)) {
        if (sb_blocked_thread_widen(&thread->blocked, reader))
            return false;
        sb_collection_send_sample(collection, kind, thread, snapshot, 0, false);
    }
    /* A walk made while some modules were in doubt is not worth repeating. */
    if (kind == SB_EVENT_SAMPLE && !collection->instruments->loader.settled)
        sb_blocked_thread_forget_stack(&thread->blocked);
    return true;
}

/* A thread that shares a CPU with the sampling thread holds rounds up until it blocks, so they find
 * it blocked too often. But it ran at least as long as its CPU clock says: the intervals by which
 * rounds have fallen short of that are taken from this look. */
static bool send_read(struct sb_collection *collection, struct sb_sampled_thread *thread,
                      struct sb_snapshot *snapshot)
{
    uint64_t cpu_ns = thread->blocked.times.running_ns;
    uint64_t missed_ns = cpu_ns - SB_MIN(cpu_ns, thread->charged_until_cpu_ns);

    missed_ns -= missed_ns % collection->profiler->options.interval_ns;
    missed_ns = SB_MIN(missed_ns, snapshot->weight_ns);
    snapshot->weight_ns -= missed_ns;
    if (snapshot->weight_ns == 0)
        sb_blocked_thread_forget_stack(&thread->blocked);
    else if (!send_blocked(collection, thread, SB_EVENT_SAMPLE, snapshot))
        return false;
    if (missed_ns > 0)
        owe(collection, thread, missed_ns);
    return true;
}

static bool look(struct sb_collection *collection, struct sb_sampled_thread *thread)
{
    uint64_t cpu_before_ns = thread->blocked.times.running_ns;
    struct sb_snapshot snapshot;
    int state = sb_blocked_thread_look(&thread->blocked, &collection->instruments->reader,
                                       collection->covered_until_ns, &snapshot);

    if (state == SB_THREAD_READ)
        return send_read(collection, thread, &snapshot);
    if (state == SB_THREAD_UNCHANGED)
        return send_blocked(collection, thread, SB_EVENT_REPEAT, &snapshot);
    /* Where /proc refuses to say, a thread that used most of the time counts as running. */
    if (state == SB_THREAD_RUNNING ||
        thread->blocked.times.running_ns - cpu_before_ns > snapshot.weight_ns / 2)
        owe(collection, thread, snapshot.weight_ns);
    else if (sb_sampled_thread_read_cpu(thread))
        sb_collection_send_gap(collection, SB_EVENT_FAILED, thread, snapshot.weight_ns);
    return true;
}

void sb_collection_wall_round(struct sb_collection *collection, bool is_last)
{
    bool looks_at_all = is_last || collection->threads.count <= FEW_THREADS;
    uint32_t unwinder_count = collection->profiler->hooks.unwinder_count;
    bool has_new_unwinder = unwinder_count != collection->unwinder_count;

    collection->unwinder_count = unwinder_count;
    for (size_t i = 0; i < collection->threads.count; i++) {
        struct sb_sampled_thread *thread = collection->threads.items[i];

        if (has_new_unwinder)
            sb_blocked_thread_forget_stack(&thread->blocked);
        if (thread->blocked.looked_ns >= collection->covered_until_ns ||
            !(looks_at_all ||
              sb_blocked_thread_is_due(&thread->blocked, collection->covered_until_ns)))
            continue;
        while (!look(collection, thread))
            continue;
    }
}
