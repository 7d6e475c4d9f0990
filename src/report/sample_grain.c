#include "report/sample_grain.h"

#include "model/heap.h"
#include "model/inspect.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* A blocked sample heavier than this is taken to span several looks, rather than one late one. */
enum { LATEST_LOOK_PERIODS = 4 };

static bool has_unit(const struct sb_profile *profile, size_t type, const char *unit)
{
    return !strcmp(sb_profile_text(profile, profile->types.items[type].unit), unit);
}

/* Heap types come in pairs, such as alloc_objects and alloc_space. */
static int find_heap_type(const struct sb_profile *profile, const char *ending)
{
    const char *name = sb_profile_text(profile, profile->types.items[profile->weight_type].name);
    const char *underscore = strrchr(name, '_');
    char wanted[128];

    snprintf(wanted, sizeof wanted, "%.*s%s", underscore ? (int)(underscore + 1 - name) : 0, name,
             ending);
    return sb_profile_find_type(profile, wanted);
}

/* Go's profiles of contention have no "samples", but count their events before the delay. */
static int find_count_type(const struct sb_profile *profile, bool is_of_heap)
{
    int type = sb_profile_find_type(profile, "samples");

    if (type < 0 && !is_of_heap && has_unit(profile, 0, "count"))
        return 0;
    return type;
}

static double smallest_value(const struct sb_profile *profile, size_t type)
{
    double smallest = INFINITY;

    for (size_t i = 0; i < profile->samples.count; i++)
        if (sb_profile_values(profile, i)[type])
            smallest = fmin(smallest, fabs((double)sb_profile_values(profile, i)[type]));
    return isinf(smallest) ? 1 : smallest;
}

static double queued_per_running(const struct sb_profile *profile)
{
    double queued = 0, running = 0;

    if (!sb_profile_find_string(profile, SB_STATE_RUNNABLE))
        return 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        uint32_t labels = profile->samples.items[i].label_set;

        if (!sb_profile_is_blocked(profile, labels))
            *(sb_profile_is_runnable(profile, labels) ? &queued : &running) +=
                fabs((double)sb_profile_weight(profile, i));
    }
    return running > 0 ? queued / running : 0;
}

struct sb_sampling sb_sampling_of(const struct sb_profile *profile)
{
    struct sb_sampling sampling = { .profile = profile,
                                    .queued_per_running = queued_per_running(profile),
                                    .objects_type = find_heap_type(profile, "objects"),
                                    .space_type = find_heap_type(profile, "space") };
    int weight_type = (int)profile->weight_type;
    size_t sampled_type;

    sampling.is_of_heap = sampling.space_type >= 0 && (weight_type == sampling.space_type ||
                                                       weight_type == sampling.objects_type);
    sampling.count_type = find_count_type(profile, sampling.is_of_heap);
    sampled_type = (size_t)(sampling.is_of_heap ? sampling.space_type : weight_type);
    sampling.states_interval =
        profile->period > 0 &&
        has_unit(profile, sampled_type, sb_profile_text(profile, profile->period_type.unit));
    /* Failing that, the lightest stored sample is the best guess at a single real one. */
    sampling.interval =
        sampling.states_interval ? (double)profile->period : smallest_value(profile, sampled_type);
    if (sampling.is_of_heap && !sampling.states_interval && sb_heap_interval_bytes(profile) > 0) {
        sampling.states_interval = true;
        sampling.interval = (double)sb_heap_interval_bytes(profile);
    }
    return sampling;
}

static double value_of(const struct sb_sampling *sampling, size_t sample, int type)
{
    return type < 0 ? 0 : fabs((double)sb_profile_values(sampling->profile, sample)[type]);
}

double sb_sample_count(const struct sb_sampling *sampling, size_t sample)
{
    return fmax(value_of(sampling, sample, sampling->count_type), 1);
}

/* A block is picked with the chance p = 1 - exp(-size / interval) and then counted 1 / p times,
 * which gives each object a variance of (1 - p) / p. So large blocks are counted exactly. */
static double heap_grain(const struct sb_sampling *sampling, size_t sample)
{
    double objects = value_of(sampling, sample, sampling->objects_type);
    double space = value_of(sampling, sample, sampling->space_type);
    bool weighs_space = (int)sampling->profile->weight_type == sampling->space_type;

    if (sampling->interval == 1 && sampling->states_interval)
        return 0;
    if (objects == 0 && space != 0) {
        const struct sb_label *size = sb_profile_find_label(
            sampling->profile, sampling->profile->samples.items[sample].label_set, SB_LABEL_BYTES);

        objects = size && size->number > 0 ? space / (double)size->number : 0;
    }
    if (objects == 0 || space == 0)
        return weighs_space ? sampling->interval : 1;
    return (weighs_space ? space / objects : 1) / expm1(space / objects / sampling->interval);
}

/* Blocked time is read from the scheduler's clocks. However long a sleep is, only its two ends are
 * uncertain, since they lie between looks. The sleep's first sample answers for both. */
static double blocked_grain(const struct sb_sampling *sampling, const struct sb_sample *sample,
                            const struct sb_sample *previous, double weight, double count)
{
    double gap = fmin(weight / count, LATEST_LOOK_PERIODS * sampling->interval);

    if (count == 1 && previous && previous->stack == sample->stack && previous->time_ns >= 0 &&
        fabs((double)sample->time_ns - (double)previous->time_ns - weight) < sampling->interval / 2)
        return 0;
    return 2 * count * gap * gap / weight;
}

double sb_sample_grain(const struct sb_sampling *sampling, size_t sample,
                       const struct sb_sample *previous)
{
    const struct sb_profile *profile = sampling->profile;
    const struct sb_sample *entry = &profile->samples.items[sample];
    double count = value_of(sampling, sample, sampling->count_type);
    double weight = value_of(sampling, sample, (int)profile->weight_type);

    if (sampling->is_of_heap && (sampling->states_interval || count == 0))
        return heap_grain(sampling, sample);
    /* It is the luck of the running sample beside it, with which it rises and falls. */
    if (count == 0 && sb_profile_is_runnable(profile, entry->label_set))
        return (2 + sampling->queued_per_running) * sampling->interval;
    if (count == 0)
        return sampling->interval;
    if (sampling->states_interval && sb_profile_is_blocked(profile, entry->label_set))
        return blocked_grain(sampling, entry, previous, weight, count);
    /* Samples that were added up no longer have weights of their own. */
    return weight / count;
}
