#include "record/recorder.h"

#include "agent/protocol/environment.h"
#include "base/clock.h"
#include "base/error.h"
#include "model/profile.h"
#include "record/heap_watch.h"
#include "record/lock_watch.h"
#include "symbols/table_names.h"

#include <poll.h>

enum { PROCESSES_CHECKED = 4 };

static int add_sample(void *context, const struct sb_walked_sample *sample)
{
    const struct sb_recorder *recorder = context;

    if (!sample->snapshot->subject.kind)
        return sb_builder_add(recorder->builder, sample);
    return recorder->heap ? sb_heap_ledger_add(recorder->heap->ledger, sample) : 0;
}

static int add_release(void *context, const struct sb_process *process, uint64_t time_ns,
                       const struct sb_release *release)
{
    const struct sb_heap_watch *heap = ((struct sb_recorder *)context)->heap;

    return heap ? sb_heap_ledger_release(heap->ledger, sb_heap_key_of(process), time_ns, release)
                : 0;
}

static int add_item(void *context, uint32_t pid, const struct sb_item_request *request)
{
    const struct sb_recorder *recorder = context;

    return sb_builder_label(recorder->builder, pid, request)
               ?: (recorder->heap ? sb_heap_ledger_label(recorder->heap->ledger, pid, request) : 0);
}

static uint64_t read_total_cpu(void *context)
{
    const struct sb_recorder *recorder = context;

    return sb_family_cpu_ns(&recorder->family, recorder->recording);
}

/* A process may move into a cgroup after its start, and the cgroup may go when the process does. */
static int check_throttling(struct sb_task *task, struct sb_recording *recording, uint64_t now_ns)
{
    struct sb_recorder *recorder = recording->options.context;
    size_t count = recording->processes.count;

    for (size_t i = 0; !recording->paused && i < SB_MIN(count, (size_t)PROCESSES_CHECKED); i++) {
        int pid = recording->processes.items[recorder->next_to_check++ % count]->pid;

        if (pid)
            sb_throttling_look(&recorder->throttling, pid);
    }
    task->slack_ns = SB_MIN(2 * task->slack_ns, SB_NS_PER_S);
    task->next_ns = now_ns + task->slack_ns;
    return 0;
}

int sb_recorder_init(struct sb_recorder *recorder, enum sb_profile_kind kind, uint64_t period_ns)
{
    const struct sb_sink sink = { recorder, .add = add_sample, .label = add_item,
                                  .release = add_release };

    *recorder = (struct sb_recorder){ .window_start_ns = sb_now_ns() };
    int result = sb_module_cache_create(&recorder->modules)
                     ?: sb_walker_create(&recorder->walker)
                     ?: sb_pipeline_create(recorder->walker, &sink, SB_AGENT_FILE, &recorder->pipeline)
                     ?: sb_builder_create(kind, period_ns, recorder->window_start_ns, &recorder->builder);
    const struct sb_recording_options options = { kind,
                                                  period_ns,
                                                  recorder->modules,
                                                  recorder->pipeline,
                                                  .context = recorder,
                                                  .read_total_cpu = read_total_cpu };

    if (result != 0)
        return result;
    sb_module_cache_map_files(recorder->modules);
    recorder->throttling_task =
        (struct sb_task){ -1, 0, 10 * SB_NS_PER_MS, .serve = check_throttling };
    return sb_recording_create(&options, &recorder->recording)
 ?: (kind == SB_PROFILE_WALL ? sb_recording_add_task(recorder->recording, &recorder->throttling_task) : 0)
               ?: sb_account_add(recorder->recording, &recorder->account);
}

void sb_recorder_deinit(struct sb_recorder *recorder)
{
    sb_recording_destroy(recorder->recording);
    sb_heap_watch_destroy(recorder->heap);
    sb_throttling_deinit(&recorder->throttling);
    sb_builder_destroy(recorder->builder);
    sb_pipeline_destroy(recorder->pipeline);
    sb_walker_destroy(recorder->walker);
    sb_module_cache_destroy(recorder->modules);
    sb_family_deinit(&recorder->family);
}

static void wait_and_serve(struct sb_recording *recording)
{
    size_t count = recording->tasks.count;
    uint64_t due_ns = sb_recording_due_ns(recording), now_ns = sb_now_ns();
    const struct timespec timeout = sb_timespec_from_ns(due_ns - SB_MIN(due_ns, now_ns));
    struct pollfd polls[count + 1];
    bool ready[count + 1];

    for (size_t i = 0; i < count; i++) {
        const struct sb_task *task = recording->tasks.items[i];

        polls[i] = (struct pollfd){ task->serve ? task->descriptor : -1, POLLIN, 0 };
    }
    ppoll(polls, count, due_ns == SB_NEVER ? NULL : &timeout, NULL);
    for (size_t i = 0; i < count; i++)
        ready[i] = polls[i].revents != 0;
    sb_recording_serve(recording, ready, count);
}

int sb_recorder_run(struct sb_recorder *recorder)
{
    while (!recorder->recording->ended) {
        wait_and_serve(recorder->recording);
        if (sb_module_cache_trim_is_due(recorder->modules, sb_now_ns())) {
            sb_profile_keep_modules(sb_builder_profile(recorder->builder));
            if (recorder->heap)
                sb_profile_keep_modules(sb_heap_ledger_profile(recorder->heap->ledger));
            sb_module_cache_trim(recorder->modules);
        }
    }
    return sb_recording_result(recorder->recording);
}

int sb_recorder_close_window(struct sb_recorder *recorder, struct sb_builder **out)
{
    struct sb_recording *recording = recorder->recording;
    struct sb_profile *profile = sb_builder_profile(recorder->builder);
    uint64_t now_ns = sb_now_ns();
    struct sb_builder *next;
    char clocks[128];
    int result =
        sb_builder_create(recording->options.kind, recording->options.period_ns, now_ns, &next);

    if (result != 0)
        return result;
    sb_recording_flush(recording);
    uint64_t excess_ns = sb_account_settle(recorder->account);
    struct sb_window_counts counts = sb_recording_next_window(recording);

    if (recording->options.kind == SB_PROFILE_CPU && excess_ns > 0 &&
        counts.overcharged_ns < counts.cpu_ns) {
        sb_builder_scale(recorder->builder, 1 - (double)excess_ns / (double)counts.cpu_ns);
        counts.cpu_ns -= excess_ns;
    }
    sb_account_next_window(recorder->account, counts.cpu_ns);
    sb_recording_describe_clocks(recording, clocks, sizeof clocks);
    profile->lost_samples = counts.lost_samples;
    /* The samples are worth having without these. */
    if (recorder->heap && sb_heap_watch_close_window(recorder->heap, recorder->builder, now_ns) < 0)
        sb_recording_note(recording, "some heap samples are missing: %s", sb_last_error());
    if (recorder->has_locks && sb_lock_watch_close_window(recorder) < 0)
        sb_recording_note(recording, "%s", sb_last_error());
    if (sb_throttling_note(&recorder->throttling, profile, now_ns - recorder->window_start_ns) |
        sb_profile_set_clock(profile, clocks) | sb_builder_finish(recorder->builder, now_ns) |
        sb_builder_inherit_items(next, recorder->builder))
        sb_recording_note(recording, "memory ran out, so some labels are missing");
    *out = recorder->builder;
    recorder->builder = next;
    recorder->window_start_ns = now_ns;
    return 0;
}
