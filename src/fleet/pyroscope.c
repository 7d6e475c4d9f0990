#include "fleet/pyroscope.h"

#include "base/clock.h"
#include "base/error.h"
#include "fleet/push_request.h"
#include "model/inspect.h"
#include "model/merge.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_SAMPLES = 16000,
    MAX_DEPTH = 1000,
    /* Half of the server's burst allowance, which counts bytes before compression. */
    MAX_RAW_BYTES = 1 << 20,
};

/* The sample types that are sent, each on its own, and Pyroscope's names for them. */
static const struct kind {
    const char *sample_type, *name, *other_type;
} kinds[] = {
    { "cpu", "process_cpu", "wall" },
    { "wall", "wall", "cpu" },
};

struct job {
    struct sb_pyroscope *pyroscope;
    size_t parts_to_skip, next_part;
    struct sb_series series;
    struct sb_profile *reduced;
};

struct range {
    size_t first, end;
};

static void remove_type(struct sb_profile *profile, size_t type)
{
    size_t kept = 0;

    for (size_t i = 0; i < profile->values.count; i++)
        if (i % profile->types.count != type)
            profile->values.items[kept++] = profile->values.items[i];
    profile->values.count = kept;
    profile->types.count--;
    memmove(&profile->types.items[type], &profile->types.items[type + 1],
            (profile->types.count - type) * sizeof *profile->types.items);
}

/* The server would cut off the leaf, and so charge the time to the wrong function. */
static int cut_deep_stack(struct sb_profile *profile, uint32_t *stack)
{
    uint32_t locations[MAX_DEPTH], rest = *stack;
    size_t depth = 0;

    for (; rest && depth < MAX_DEPTH; rest = profile->stacks.items[rest].caller)
        locations[depth++] = profile->stacks.items[rest].location;
    if (!rest)
        return 0;
    int result =
        sb_profile_intern_named_location(profile, 0, 0, SB_NAME_TRUNCATED, &locations[depth - 1]);
    for (*stack = 0; depth > 0 && result == 0; depth--)
        result = sb_profile_intern_stack(profile, *stack, locations[depth - 1], stack);
    return result;
}

/* Keeps what the server stores: one kind of time, no timestamps, and the chosen labels. */
static int reduce(const struct sb_profile *profile, const struct kind *kind, struct job *job)
{
    struct sb_profile *reduced = job->reduced;
    const struct sb_selection selection = { .keep_label = sb_series_keeps_label,
                                            .context = &job->series };
    int result = sb_profile_merge(reduced, profile, &selection);

    if (result == 0)
        result = sb_profile_coarsen(reduced, reduced->samples.count, SB_NO_TIME);
    for (size_t i = 0; i < reduced->samples.count && result == 0; i++)
        result = cut_deep_stack(reduced, &reduced->samples.items[i].stack);
    if (result < 0)
        return result;
    int other = sb_profile_find_type(reduced, kind->other_type);
    if (other >= 0)
        remove_type(reduced, (size_t)other);
    reduced->weight_type = (size_t)sb_profile_find_type(reduced, kind->sample_type);
    reduced->period_type = reduced->types.items[reduced->weight_type];
    return 0;
}

static int64_t first_unused_time(const struct sb_pyroscope *pyroscope, int64_t unix_ns)
{
    size_t count = SB_MIN(pyroscope->used_count, SB_COUNT_OF(pyroscope->used_ms));

    for (bool moved = true; moved;) {
        moved = false;
        for (size_t i = 0; i < count; i++)
            if (pyroscope->used_ms[i] == unix_ns / (int64_t)SB_NS_PER_MS) {
                unix_ns += (int64_t)SB_NS_PER_MS;
                moved = true;
            }
    }
    return unix_ns;
}

static int post(struct job *job, const struct sb_bytes *pprof)
{
    struct sb_bytes body;
    int result = sb_push_request_encode(&job->series, pprof, &body);

    if (result < 0)
        return result;
    result = job->pyroscope->send(job->pyroscope->context, body.items, body.count);
    free(body.items);
    return result;
}

static bool is_in_range(void *context, const struct sb_profile *from, size_t sample)
{
    const struct range *range = context;

    (void)from;
    return sample >= range->first && sample < range->end;
}

static int encode_range(const struct job *job, struct range range, int64_t start_unix_ns,
                        struct sb_bytes *out, size_t *raw_bytes)
{
    const struct sb_selection selection = { .keep_sample = is_in_range, .context = &range };
    struct sb_profile *part;
    int result = sb_profile_create(&part);

    if (result < 0)
        return result;
    result = sb_profile_merge(part, job->reduced, &selection);
    part->start_unix_ns = start_unix_ns;
    if (result == 0)
        result = sb_pprof_encode(part, out, raw_bytes);
    sb_profile_destroy(part);
    return result;
}

static int send_range(struct job *job, struct range range);

static int send_in_pieces(struct job *job, struct range range, size_t pieces)
{
    size_t step = (range.end - range.first + pieces - 1) / pieces;
    int result = 0;

    for (size_t first = range.first; first < range.end && result == 0; first += step)
        result = send_range(job, (struct range){ first, SB_MIN(first + step, range.end) });
    return result;
}

static int send_range(struct job *job, struct range range)
{
    struct sb_pyroscope *pyroscope = job->pyroscope;
    size_t count = range.end - range.first, raw_bytes = 0;
    struct sb_bytes pprof = { 0 };

    if (count > MAX_SAMPLES)
        return send_in_pieces(job, range, (count - 1) / MAX_SAMPLES + 1);
    int64_t start_unix_ns = first_unused_time(
        pyroscope, job->reduced->start_unix_ns + (int64_t)(job->next_part * SB_NS_PER_MS));
    int result = encode_range(job, range, start_unix_ns, &pprof, &raw_bytes);
    if (result < 0)
        return result;
    if (raw_bytes > MAX_RAW_BYTES) {
        free(pprof.items);
        if (count <= 1)
            return sb_fail(EINVAL, "a single sample of it takes more than %d bytes", MAX_RAW_BYTES);
        return send_in_pieces(job, range, raw_bytes / MAX_RAW_BYTES + 1);
    }
    if (job->next_part++ >= job->parts_to_skip && (result = post(job, &pprof)) == 0)
        pyroscope->used_ms[pyroscope->used_count++ % SB_COUNT_OF(pyroscope->used_ms)] =
            start_unix_ns / (int64_t)SB_NS_PER_MS;
    free(pprof.items);
    return result;
}

static int send_kind(struct job *job, const struct sb_profile *profile, const struct kind *kind)
{
    int result = sb_series_choose(&job->pyroscope->policy, kind->name, profile, &job->series);

    if (result < 0 || (result = sb_profile_create(&job->reduced)) < 0)
        return result;
    result = reduce(profile, kind, job);
    if (result == 0)
        result = send_range(job, (struct range){ 0, job->reduced->samples.count });
    sb_profile_destroy(job->reduced);
    return result;
}

int sb_pyroscope_send(struct sb_pyroscope *pyroscope, const struct sb_profile *profile,
                      size_t parts_to_skip)
{
    struct job job = { .pyroscope = pyroscope, .parts_to_skip = parts_to_skip };
    int result = 0;

    if (profile->start_unix_ns < 0 || profile->start_unix_ns > INT64_MAX / 2)
        return sb_fail(EINVAL, "its start time is out of range");
    for (size_t i = 0; i < SB_COUNT_OF(kinds) && result == 0; i++)
        if (sb_profile_find_type(profile, kinds[i].sample_type) >= 0)
            result = send_kind(&job, profile, &kinds[i]);
    if (result == 0 && job.next_part == 0)
        return sb_fail(EINVAL, "it holds neither CPU nor wall time");
    return result;
}
