#include "report/formats/timeline.h"

#include "base/error.h"

#include <errno.h>
#include <stdlib.h>

#define ALL_THREADS "all threads"

static const char *text_label(const struct sb_profile *profile, uint32_t set, const char *name)
{
    const struct sb_label *label = sb_profile_find_label(profile, set, name);

    return sb_profile_text(profile, label ? label->text : 0);
}

static int64_t number_label(const struct sb_profile *profile, uint32_t set, const char *name)
{
    const struct sb_label *label = sb_profile_find_label(profile, set, name);

    return label ? label->number : 0;
}

static int intern_thread(struct sb_timeline *timeline, struct sb_hash_index *index,
                         const struct sb_profile *profile, uint32_t set, uint32_t *out)
{
    struct sb_timeline_thread thread = { .pid = number_label(profile, set, SB_LABEL_PID),
                                         .tid = number_label(profile, set, SB_LABEL_TID) };
    uint32_t hash;

    /* Names tell threads apart only if there is no id. Interned strings compare by address. */
    if (!thread.tid)
        thread.name = text_label(profile, set, SB_LABEL_THREAD);
    hash = sb_hash_pair((uint64_t)thread.pid, (uint64_t)thread.tid + (uintptr_t)thread.name);
    SB_HASH_INDEX_FOR_EACH (id, index, hash) {
        const struct sb_timeline_thread *known = &timeline->threads.items[id];

        if (known->pid == thread.pid && known->tid == thread.tid && known->name == thread.name) {
            *out = id;
            return 0;
        }
    }
    return SB_HASH_INDEX_APPEND(index, hash, &timeline->threads, thread, out);
}

static int group_samples(struct sb_timeline *timeline, const struct sb_profile *profile,
                         uint32_t *thread_of_set)
{
    struct sb_hash_index index = { 0 };
    uint32_t *next = timeline->samples;
    int error = 0;

    for (uint32_t set = 0; !error && set < profile->label_sets.count; set++)
        error = intern_thread(timeline, &index, profile, set, &thread_of_set[set]);
    sb_hash_index_deinit(&index);
    if (error)
        return error;
    for (size_t i = 0; i < profile->samples.count; i++) {
        if (sb_profile_weight(profile, i) < 0)
            return sb_fail(EINVAL, "a timeline cannot show the profile's negative weights");
        timeline->threads.items[thread_of_set[profile->samples.items[i].label_set]].sample_count +=
            sb_profile_weight(profile, i) != 0;
    }
    for (size_t i = 0; i < timeline->threads.count; i++) {
        timeline->threads.items[i].samples = next;
        next += timeline->threads.items[i].sample_count;
        timeline->threads.items[i].sample_count = 0;
    }
    for (uint32_t i = 0; i < profile->samples.count; i++) {
        struct sb_timeline_thread *thread =
            &timeline->threads.items[thread_of_set[profile->samples.items[i].label_set]];

        /* A sample of another type has no weight in this one. */
        if (sb_profile_weight(profile, i))
            thread->samples[thread->sample_count++] = i;
        thread->weight += sb_profile_weight(profile, i);
    }
    return 0;
}

static int earliest_first(const void *first, const void *second, void *samples)
{
    uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
    const struct sb_sample *items = samples;

    if (items[a].time_ns != items[b].time_ns)
        return items[a].time_ns < items[b].time_ns ? -1 : 1;
    return (a > b) - (a < b);
}

static int heaviest_first(const void *first, const void *second)
{
    const struct sb_timeline_thread *a = first, *b = second;

    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    return (a->samples > b->samples) - (a->samples < b->samples);
}

int sb_timeline_init(struct sb_timeline *timeline, const struct sb_profile *profile)
{
    uint32_t *thread_of_set = calloc(profile->label_sets.count, sizeof *thread_of_set);
    size_t kept = 0;
    int error;

    *timeline =
        (struct sb_timeline){ .samples = calloc(profile->samples.count + 1, sizeof(uint32_t)) };
    error = thread_of_set && timeline->samples ? group_samples(timeline, profile, thread_of_set)
                                               : sb_fail_no_memory();
    free(thread_of_set);
    if (error)
        return error;
    for (size_t i = 0; i < timeline->threads.count; i++) {
        struct sb_timeline_thread thread = timeline->threads.items[i];
        uint32_t latest;

        if (!thread.sample_count)
            continue;
        qsort_r(thread.samples, thread.sample_count, sizeof *thread.samples, earliest_first,
                profile->samples.items);
        latest = profile->samples.items[thread.samples[thread.sample_count - 1]].label_set;
        thread.name = text_label(profile, latest, SB_LABEL_THREAD);
        thread.process_name = text_label(profile, latest, SB_LABEL_PROCESS);
        if (!*thread.name)
            thread.name = thread.pid ? "unnamed" : ALL_THREADS;
        timeline->threads.items[kept++] = thread;
    }
    if (!kept)
        timeline->threads.items[kept++] =
            (struct sb_timeline_thread){ .name = ALL_THREADS, .process_name = "" };
    timeline->threads.count = kept;
    qsort(timeline->threads.items, kept, sizeof *timeline->threads.items, heaviest_first);
    return 0;
}

void sb_timeline_deinit(struct sb_timeline *timeline)
{
    free(timeline->threads.items);
    free(timeline->samples);
}
