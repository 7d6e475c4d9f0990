#include "engine/builder.h"

#include "base/clock.h"
#include "base/error.h"
#include "engine/builder_state.h"
#include "model/inspect.h"
#include "model/merge.h"
#include "model/steps.h"

#include <stdlib.h>
#include <string.h>

/* Samples keep exact times until their load reaches LOAD_LIMIT. A file repeats the stack for every
 * sample, so a deep one counts as several. Coarsening then leaves the timeline FINE_STEPS steps
 * long, or as few as COARSE_STEPS if that is what it takes. */
enum { LOAD_LIMIT = 1 << 19, FRAMES_PER_LOAD = 64, FINE_STEPS = 2048, COARSE_STEPS = 128 };

enum { COUNT_COLUMN, TIME_COLUMN };

static int64_t unix_time_of(uint64_t time_ns)
{
    return (int64_t)(sb_clock_ns(CLOCK_REALTIME) - sb_now_ns() + time_ns);
}

int sb_builder_create(enum sb_profile_kind kind, uint64_t period_ns, uint64_t start_ns,
                      struct sb_builder **out)
{
    struct sb_builder *builder = calloc(1, sizeof *builder);
    struct sb_profile *profile;

    if (!builder || sb_profile_create(&builder->profile) ||
        sb_profile_add_type(builder->profile, "samples", "count") ||
        sb_profile_add_type(builder->profile, kind == SB_PROFILE_CPU ? "cpu" : "wall",
                            "nanoseconds") ||
        SB_ARRAY_PUSH(&builder->depths, 0)) {
        sb_builder_destroy(builder);
        return sb_fail_no_memory();
    }
    builder->kind = kind;
    builder->start_ns = start_ns;
    builder->load_limit = LOAD_LIMIT;
    profile = builder->profile;
    profile->period_type = profile->types.items[profile->weight_type];
    profile->period = (int64_t)period_ns;
    profile->start_unix_ns = unix_time_of(start_ns);
    *out = builder;
    return 0;
}

void sb_builder_destroy(struct sb_builder *builder)
{
    if (!builder)
        return;
    sb_profile_destroy(builder->profile);
    free(builder->mapping_of_module.items);
    free(builder->frames.items);
    sb_hash_index_deinit(&builder->frame_index);
    free(builder->previous.items);
    free(builder->depths.items);
    free(builder->labels.items);
    free(builder->blocks.items);
    free(builder->period_items.items);
    free(builder->profile_items.items);
    free(builder);
}

struct sb_profile *sb_builder_profile(struct sb_builder *builder)
{
    return builder->profile;
}

void sb_builder_scale(struct sb_builder *builder, double factor)
{
    for (size_t i = 0; i < builder->profile->samples.count; i++) {
        int64_t *weight_ns = &sb_profile_values(builder->profile, i)[TIME_COLUMN];

        *weight_ns = (int64_t)((double)*weight_ns * factor);
    }
}

int sb_builder_finish(struct sb_builder *builder, uint64_t end_ns)
{
    /* The wall clock may have been stepped meanwhile. */
    builder->profile->start_unix_ns = unix_time_of(builder->start_ns);
    builder->profile->duration_ns = sb_builder_since_start(builder, end_ns);
    return sb_builder_apply_periods(builder, UINT64_MAX) ?: sb_builder_apply_profile_items(builder);
}

static int measure_new_stacks(struct sb_builder *builder)
{
    const struct sb_profile *profile = builder->profile;
    int error = SB_ARRAY_RESERVE(&builder->depths, profile->stacks.count - builder->depths.count);

    uint32_t *depths = builder->depths.items;

    for (size_t id = builder->depths.count; !error && id < profile->stacks.count; id++)
        depths[id] = depths[profile->stacks.items[id].caller] + 1;
    if (!error)
        builder->depths.count = profile->stacks.count;
    return error;
}

static size_t load_of(const struct sb_builder *builder, uint32_t stack)
{
    return 1 + builder->depths.items[stack] / FRAMES_PER_LOAD;
}

static int64_t sum_times_ns(const struct sb_profile *profile)
{
    int64_t sum_ns = 0;

    for (size_t i = 0; i < profile->samples.count; i++)
        sum_ns += sb_profile_values(profile, i)[TIME_COLUMN];
    return sum_ns;
}

/* Adds up the samples in each step before `until_ns`, after cutting them at its edges. */
static int coarsen_until(struct sb_builder *builder, int64_t until_ns, int64_t step_ns)
{
    struct sb_profile *profile = builder->profile;
    int64_t old_step_ns = profile->time_resolution_ns;
    int error = 0;

    until_ns = SB_MAX(until_ns, builder->coarse_until_ns + step_ns - 1) / step_ns * step_ns;
    for (size_t i = 0, count = profile->samples.count; !error && i < count; i++) {
        int64_t *time_ns = &profile->samples.items[i].time_ns;

        if (*time_ns < builder->coarse_until_ns && *time_ns % old_step_ns == 0)
            *time_ns -= *time_ns % step_ns;
        else
            error = sb_steps_cut_sample(profile, i, step_ns, until_ns);
    }
    error = sb_profile_coarsen(profile, profile->samples.count, 1) ?: error;
    profile->time_resolution_ns = step_ns;
    builder->coarse_until_ns = until_ns;
    builder->blocks.count = builder->covered_count = 0;
    return error;
}

/* The newest samples keep their exact times, for labels that are applied retrospectively. */
static int coarsen(struct sb_builder *builder)
{
    struct sb_profile *profile = builder->profile;
    int64_t until_ns = profile->samples.items[profile->samples.count * 7 / 8].time_ns;
    int64_t resolution_ns = SB_MAX(profile->time_resolution_ns, (int64_t)SB_NS_PER_MS);
    /* Long samples must not fall into more pieces than there is room for. */
    int64_t roomy_ns = sum_times_ns(profile) / LOAD_LIMIT;
    int error;

    roomy_ns = SB_MIN(roomy_ns, builder->latest_time_ns / COARSE_STEPS);
    while (resolution_ns < SB_MAX(builder->latest_time_ns / FINE_STEPS, roomy_ns))
        resolution_ns *= 2;
    do {
        error = coarsen_until(builder, until_ns, resolution_ns);
        builder->load = 0;
        for (size_t i = 0; i < profile->samples.count; i++)
            builder->load += load_of(builder, profile->samples.items[i].stack);
        resolution_ns *= 4;
    } while (!error && builder->load > LOAD_LIMIT / 2 &&
             resolution_ns <= builder->latest_time_ns / COARSE_STEPS);
    /* Samples that all differ cannot be added up; trying again soon would only waste time. */
    builder->load_limit = SB_MAX(2 * builder->load, LOAD_LIMIT);
    return error;
}

static int add(struct sb_builder *builder, struct sb_sample sample,
               const int64_t values[SB_MAX_TYPES])
{
    int error = measure_new_stacks(builder);

    if (!error && builder->load >= builder->load_limit)
        error = coarsen(builder);
    if (!error)
        error = sb_profile_add_sample(builder->profile, &sample, values);
    if (error)
        return error;
    builder->load += load_of(builder, sample.stack);
    builder->latest_time_ns = SB_MAX(builder->latest_time_ns, sample.time_ns);
    return 0;
}

int sb_builder_add_sample(struct sb_builder *builder, uint32_t stack, uint32_t source,
                          uint64_t time_ns, uint64_t weight_ns)
{
    return add(builder,
               (struct sb_sample){ stack, source, sb_builder_since_start(builder, time_ns) },
               (int64_t[SB_MAX_TYPES]){ [COUNT_COLUMN] = 1, [TIME_COLUMN] = (int64_t)weight_ns });
}

int sb_builder_add_unsampled(struct sb_builder *builder, enum sb_gap gap, uint32_t source,
                             uint64_t time_ns, uint64_t weight_ns)
{
    struct sb_sample sample = { .label_set = source,
                                .time_ns = sb_builder_since_start(builder, time_ns) };

    return sb_builder_intern_root(builder->profile, SB_NAME_UNSAMPLED, sb_gap_cause(gap).frame_name,
                                  &sample.stack)
               ?: add(builder, sample,
                      (int64_t[SB_MAX_TYPES]){ [TIME_COLUMN] = (int64_t)weight_ns });
}

static int add_event(struct sb_builder *builder, uint32_t stack, uint32_t source,
                     const struct sb_snapshot *snapshot)
{
    int64_t values[SB_MAX_TYPES] = { 0 };
    size_t column;
    int error = sb_profile_intern_type(builder->profile, snapshot->event->name,
                                       snapshot->event->unit, &column);

    if (error)
        return error;
    values[column] = (int64_t)snapshot->value;
    return add(
        builder,
        (struct sb_sample){ stack, source, sb_builder_since_start(builder, snapshot->time_ns) },
        values);
}

static bool is_running_sample_of(const struct sb_profile *profile, size_t sample, uint32_t tid)
{
    uint32_t labels = profile->samples.items[sample].label_set;
    const struct sb_label *thread = sb_profile_find_label(profile, labels, SB_LABEL_TID);

    return thread && thread->number == tid && !sb_profile_is_blocked(profile, labels) &&
           (sb_profile_values(profile, sample)[COUNT_COLUMN] ||
            sb_profile_is_runnable(profile, labels));
}

static int revoke_samples(struct sb_builder *builder, uint32_t tid, uint64_t since_ns,
                          enum sb_gap gap)
{
    struct sb_profile *profile = builder->profile;
    int64_t since_start_ns = sb_builder_since_start(builder, since_ns);
    uint32_t stack;
    int error =
        sb_builder_intern_root(profile, SB_NAME_UNSAMPLED, sb_gap_cause(gap).frame_name, &stack)
            ?: measure_new_stacks(builder);

    for (size_t i = profile->samples.count; !error && i-- > 0;) {
        struct sb_sample *sample = &profile->samples.items[i];

        /* Those of clocks come roughly in order. */
        if (sample->time_ns < since_start_ns - (int64_t)SB_NS_PER_S &&
            sb_profile_values(profile, i)[COUNT_COLUMN] && builder->kind == SB_PROFILE_CPU)
            break;
        if (sample->time_ns < since_start_ns || !is_running_sample_of(profile, i, tid))
            continue;
        sample->stack = stack;
        sb_profile_values(profile, i)[COUNT_COLUMN] = 0;
    }
    return error;
}

static int add_in_one_state(struct sb_builder *builder, const struct sb_walked_sample *sample,
                            bool is_counted)
{
    const struct sb_snapshot *snapshot = sample->snapshot;
    uint32_t source, stack;

    if (sample->info.flags & SB_SAMPLE_REVOKES)
        return revoke_samples(builder, snapshot->tid, snapshot->time_ns, sample->gap);
    int error = sb_builder_apply_periods(builder, snapshot->time_ns -
                                                      SB_MIN(snapshot->time_ns, SB_LABEL_DELAY_NS))
                    ?: sb_builder_intern_labels(builder, sample, &source);

    if (error)
        return error;
    if (sample->walk.frame_count > 0)
        error = sb_builder_intern_stack(builder, &sample->walk, &stack);
    else if (snapshot->event)
        error = sb_builder_intern_root(builder->profile, SB_NAME_UNSAMPLED,
                                       sb_gap_cause(sample->gap).frame_name, &stack);
    else
        return sb_builder_add_unsampled(builder, sample->gap, source, snapshot->time_ns,
                                        snapshot->value);
    if (error)
        return error;
    if (!is_counted)
        return add(
            builder,
            (struct sb_sample){ stack, source, sb_builder_since_start(builder, snapshot->time_ns) },
            (int64_t[SB_MAX_TYPES]){ [TIME_COLUMN] = (int64_t)snapshot->value });
    return snapshot->event
               ? add_event(builder, stack, source, snapshot)
               : sb_builder_add_sample(builder, stack, source, snapshot->time_ns, snapshot->value);
}

/* A sample whose thread also waited for a CPU is stored as two, and counted once. */
int sb_builder_add(struct sb_builder *builder, const struct sb_walked_sample *sample)
{
    if (sample->snapshot->queued_ns == 0)
        return add_in_one_state(builder, sample, true);
    struct sb_snapshot running = *sample->snapshot, queued = running;
    struct sb_walked_sample part = *sample;

    queued.value = SB_MIN(queued.queued_ns, queued.value);
    queued.mode = SB_MODE_UNKNOWN;
    running.value -= queued.value;
    running.queued_ns = 0;
    part.snapshot = &running;
    int error = running.value ? add_in_one_state(builder, &part, true) : 0;

    part.snapshot = &queued;
    return error ?: add_in_one_state(builder, &part, running.value == 0);
}
