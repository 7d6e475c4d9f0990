/* What happens to a collection's jobs on their way to delivery. */
#include "base/clock.h"
#include "library/job_queue.h"
#include "library/profiler.h"

enum { DEEP_STACK_BYTES = 64 << 10 };
#define TRIM_DELAY_NS (500 * SB_NS_PER_MS)

bool sb_collection_counts_rounds(const struct sb_collection *collection)
{
    const struct stackbeat_profiler_options *options = &collection->profiler->options;

    return options->clock == STACKBEAT_CLOCK_WALL && options->thread < 0;
}

bool sb_collection_has_enough(const struct sb_collection *collection)
{
    uint32_t wanted = collection->profiler->options.sample_count;

    return wanted != 0 && collection->counted >= wanted;
}

void sb_collection_post_modules(struct sb_collection *collection)
{
    const struct sb_loaded_modules *modules = &collection->modules;
    bool was_in_doubt = modules->epoch && modules->certain_count != UINT32_MAX;
    int result = sb_loaded_modules_look(&collection->modules, true);

    collection->failure = collection->failure ?: SB_MIN(result, 0);
    if (result <= 0)
        return;
    sb_job_queue_send(
        &collection->profiler->delivery,
        &(struct sb_job){ SB_JOB_MODULES, .process = collection->process,
                          .data = modules->entries.items, .data_bytes = modules->entries.count,
                          .modules = { modules->certain_count, modules->has_unloaded } });
    /* A walk made while some modules were in doubt is not worth repeating. */
    if (was_in_doubt || modules->certain_count != UINT32_MAX)
        sb_recording_outdate_stacks(collection->recording);
}

/* Returns false if the profile takes no more samples. */
static bool count(struct sb_collection *collection, const struct sb_job *job)
{
    bool is_sample = job->kind == SB_JOB_GAP ? job->info.flags & SB_SAMPLE_FAILED
                                             : job->snapshot.value && !job->snapshot.event;

    if (sb_collection_counts_rounds(collection) || (job->info.flags & SB_SAMPLE_RELAYED))
        return true;
    if (sb_collection_has_enough(collection))
        return false;
    collection->counted += is_sample;
    if (sb_collection_has_enough(collection))
        collection->end_ns =
            SB_MIN(collection->end_ns,
                   collection->wall ? collection->covered_until_ns : job->snapshot.time_ns + 1);
    return true;
}

int sb_collection_post(void *context, const struct sb_job *posted)
{
    struct sb_collection *collection = context;
    int32_t thread = collection->profiler->options.thread;
    struct sb_job job = *posted;

    if (job.kind == SB_JOB_GAP && collection->swallowed_ns) {
        *collection->swallowed_ns += job.snapshot.value;
        return 0;
    }
    if (job.kind == SB_JOB_GAP) {
        job.snapshot.tid = thread > 0 ? (uint32_t)thread : job.snapshot.tid;
        job.info.flags |=
            job.gap == SB_GAP_UNREADABLE || job.gap == SB_GAP_LOST ? SB_SAMPLE_FAILED : 0;
    }
    if ((job.info.flags & SB_SAMPLE_IN_STEP) && collection->profiler->options.sample_count)
        job.info.flags |= SB_SAMPLE_FAILED;
    if ((job.kind == SB_JOB_WALK || job.kind == SB_JOB_REPEAT || job.kind == SB_JOB_GAP) &&
        !count(collection, &job))
        return 0;
    if (job.kind == SB_JOB_WALK && !collection->capture.sends_modules &&
        (job.snapshot.blocked || collection->modules.looked_ns <= job.snapshot.time_ns))
        sb_collection_post_modules(collection);
    if (job.snapshot.stacks[0].size_bytes > DEEP_STACK_BYTES)
        collection->trim_ns = job.snapshot.time_ns + TRIM_DELAY_NS;
    sb_job_queue_send(&collection->profiler->delivery, &job);
    return 0;
}

void sb_collection_post_failure(struct sb_collection *collection, enum sb_gap gap,
                                uint64_t weight_ns)
{
    sb_collection_post(collection,
                       &(struct sb_job){ SB_JOB_GAP, .process = collection->process,
                                         .snapshot = { .time_ns = sb_now_ns(), .value = weight_ns },
                                         .info.flags = SB_SAMPLE_FAILED, .gap = gap });
}
