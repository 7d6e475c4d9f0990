/* Joins profiles that follow each other in time. */
#include "base/clock.h"
#include "base/error.h"
#include "model/heap.h"
#include "model/merge.h"

#include <stdlib.h>
#include <string.h>

enum side { EARLIER, LATER };

struct process {
    int64_t pid;
    const char *name;
    bool has_heap[2]; /* by side */
    int64_t peak_bytes[2];
};

struct appender {
    struct sb_profile *profile;
    size_t types[SB_HEAP_TYPES];
    size_t first_added; /* sample */
    bool adds_earlier;
    SB_ARRAY(struct process) processes;
    struct sb_hash_index index;
    uint32_t *process_of_set; /* plus one */
};

/* Returns NULL if memory is short. */
static struct process *find_process(struct appender *appender, uint32_t label_set)
{
    const struct sb_profile *profile = appender->profile;
    uint32_t *known = &appender->process_of_set[label_set], id = 0;

    if (!*known) {
        const struct sb_label *pid = sb_profile_find_label(profile, label_set, SB_LABEL_PID);
        const struct sb_label *name = sb_profile_find_label(profile, label_set, SB_LABEL_PROCESS);
        const struct process added = { .pid = pid ? pid->number : 0,
                                       .name = sb_profile_text(profile, name ? name->text : 0) };
        uint32_t hash = sb_hash_pair((uint64_t)added.pid, (uintptr_t)added.name);

        SB_HASH_INDEX_FOR_EACH (other, &appender->index, hash)
            if (appender->processes.items[other].pid == added.pid &&
                appender->processes.items[other].name == added.name)
                *known = other + 1;
        if (!*known &&
            SB_HASH_INDEX_APPEND(&appender->index, hash, &appender->processes, added, &id))
            return NULL;
        *known = *known ?: id + 1;
    }
    return &appender->processes.items[*known - 1];
}

static enum side side_of(const struct appender *appender, size_t sample)
{
    return (sample >= appender->first_added) != appender->adds_earlier ? LATER : EARLIER;
}

static bool is_heap_sample(const struct appender *appender, size_t sample)
{
    for (int type = 0; type < SB_HEAP_TYPES; type++)
        if (sb_profile_values(appender->profile, sample)[appender->types[type]])
            return true;
    return false;
}

static int survey(struct appender *appender)
{
    const struct sb_profile *profile = appender->profile;

    for (size_t i = 0; i < profile->samples.count; i++) {
        if (!is_heap_sample(appender, i))
            continue;
        struct process *process = find_process(appender, profile->samples.items[i].label_set);

        if (!process)
            return sb_fail_no_memory();
        process->has_heap[side_of(appender, i)] = true;
        process->peak_bytes[side_of(appender, i)] +=
            sb_profile_values(profile, i)[appender->types[SB_PEAK_SPACE]];
    }
    return 0;
}

static void clear(struct appender *appender, size_t sample, enum sb_heap_type type)
{
    int64_t *value = &sb_profile_values(appender->profile, sample)[appender->types[type]];

    appender->profile->magnitude -= llabs(*value);
    *value = 0;
}

/* Returns whether anything is left of the sample. */
static bool drop_outdated(struct appender *appender, size_t sample)
{
    const struct sb_profile *profile = appender->profile;
    uint32_t known = appender->process_of_set[profile->samples.items[sample].label_set];
    const struct process *process = &appender->processes.items[known - 1];
    enum side side = side_of(appender, sample);
    enum side highest = process->peak_bytes[LATER] > process->peak_bytes[EARLIER] ? LATER : EARLIER;

    if (side == EARLIER && process->has_heap[LATER]) {
        clear(appender, sample, SB_INUSE_OBJECTS);
        clear(appender, sample, SB_INUSE_SPACE);
    }
    if (side != highest)
        clear(appender, sample, SB_PEAK_SPACE);
    for (size_t type = 0; type < profile->types.count; type++)
        if (sb_profile_values(profile, sample)[type])
            return true;
    return false;
}

/* A block that was older than its own profile may lie within the joined one. */
static void restore_time(const struct sb_profile *profile, struct sb_sample *sample)
{
    const struct sb_label *label =
        sb_profile_find_label(profile, sample->label_set, SB_LABEL_ALLOCATED_AT);
    int64_t time_ns;

    if (label && !__builtin_mul_overflow(label->number, (int64_t)SB_NS_PER_MS, &time_ns) &&
        time_ns >= profile->start_unix_ns && profile->start_unix_ns > 0 &&
        time_ns - profile->start_unix_ns <= profile->duration_ns)
        sample->time_ns = time_ns - profile->start_unix_ns;
}

static void settle(struct appender *appender)
{
    struct sb_profile *profile = appender->profile;
    size_t kept = 0;

    for (size_t i = 0; i < profile->samples.count; i++) {
        bool is_heap = is_heap_sample(appender, i);

        if (is_heap && !drop_outdated(appender, i))
            continue;
        if (is_heap && profile->samples.items[i].time_ns == SB_NO_TIME)
            restore_time(profile, &profile->samples.items[i]);
        profile->samples.items[kept] = profile->samples.items[i];
        memmove(sb_profile_values(profile, kept++), sb_profile_values(profile, i),
                profile->types.count * sizeof(int64_t));
    }
    profile->samples.count = kept;
    profile->values.count = kept * profile->types.count;
}

int sb_profile_append(struct sb_profile *into, const struct sb_profile *from)
{
    struct appender appender = { .profile = into,
                                 .first_added = into->samples.count,
                                 .adds_earlier = from->start_unix_ns < into->start_unix_ns };
    int error = sb_profile_merge(into, from, NULL);

    if (error || !appender.first_added || !sb_heap_find_types(from, appender.types) ||
        !sb_heap_find_types(into, appender.types))
        return error;
    appender.process_of_set = calloc(into->label_sets.count, sizeof *appender.process_of_set);
    error = appender.process_of_set ? survey(&appender) : sb_fail_no_memory();
    if (!error && appender.processes.count > 0)
        settle(&appender);
    free(appender.process_of_set);
    free(appender.processes.items);
    sb_hash_index_deinit(&appender.index);
    return error;
}
