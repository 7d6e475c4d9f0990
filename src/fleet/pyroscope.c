#include "fleet/pyroscope.h"

#include "base/clock.h"
#include "base/error.h"
#include "fleet/push_request.h"
#include "model/heap.h"
#include "model/inspect.h"
#include "model/locks.h"
#include "model/merge.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_SAMPLES = 16000,
    MAX_DEPTH = 1000,
    MAX_NAME_BYTES = 128,
    /* Half of the server's burst allowance, which counts bytes before compression. */
    MAX_RAW_BYTES = 1 << 20,
};

/* One sample type, which is sent on its own under a name of Pyroscope's. */
struct kind {
    size_t type;
    int count_type; /* goes with it; -1 if none does */
    bool is_time, is_of_locks;
    enum sb_heap_type heap_type; /* SB_HEAP_TYPES if it is not of the heap */
    char name[MAX_NAME_BYTES];
};

struct job {
    struct sb_pyroscope *pyroscope;
    size_t parts_to_skip, next_part;
    struct kind kind;
    struct sb_series series;
    struct sb_profile *reduced;
};

struct range {
    size_t first, end;
};

/* The server refuses '-' in the name of a type, and its queries split names and units at ':'. */
static void make_identifier(const char *text, char out[MAX_NAME_BYTES])
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

    snprintf(out, MAX_NAME_BYTES, "%s%s", !*text || (*text >= '0' && *text <= '9') ? "_" : "",
             text);
    while (*(out += strspn(out, allowed)))
        *out = '_';
}

static int intern_identifier(struct sb_profile *profile, uint32_t *string)
{
    char identifier[MAX_NAME_BYTES];

    make_identifier(sb_profile_text(profile, *string), identifier);
    return sb_profile_intern_string(profile, identifier, string);
}

static int keep_types(struct sb_profile *profile, const struct kind *kind)
{
    struct sb_value_type *types = profile->types.items, type = types[kind->type];
    size_t kept = 0;

    for (size_t i = 0; i < profile->samples.count; i++) {
        const int64_t *values = sb_profile_values(profile, i), value = values[kind->type];

        if (kind->count_type >= 0)
            profile->values.items[kept++] = values[kind->count_type];
        profile->values.items[kept++] = value;
    }
    profile->values.count = kept;
    profile->types.count = 0;
    if (kind->count_type >= 0)
        types[profile->types.count++] = types[kind->count_type];
    profile->weight_type = profile->types.count++;
    if (!kind->is_time)
        profile->period = 1;
    int result = intern_identifier(profile, &type.name) ?: intern_identifier(profile, &type.unit);
    profile->period_type = types[profile->weight_type] = type;
    if (result == 0 && kind->is_of_locks)
        return sb_locks_name_as_go(profile);
    if (result || kind->heap_type == SB_HEAP_TYPES)
        return result;
    return sb_profile_intern_string(profile, "space", &profile->period_type.name)
               ?: sb_profile_intern_string(profile, "bytes", &profile->period_type.unit);
}

static bool is_of_kind(void *context, const struct sb_profile *from, size_t sample)
{
    const struct job *job = context;

    return sb_profile_values(from, sample)[job->kind.type] != 0;
}

static bool keeps_label(void *context, const struct sb_profile *from, const struct sb_label *label)
{
    struct job *job = context;

    return sb_series_keeps_label(&job->series, from, label);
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

/* Keeps what the server stores: one kind, no timestamps, and the chosen labels. */
static int reduce(const struct sb_profile *profile, struct job *job)
{
    struct sb_profile *reduced = job->reduced;
    const struct sb_selection selection = { is_of_kind, keeps_label, job };
    int result = sb_profile_merge(reduced, profile, &selection);

    if (result == 0)
        result = sb_profile_coarsen(reduced, reduced->samples.count, SB_NO_TIME);
    for (size_t i = 0; i < reduced->samples.count && result == 0; i++)
        result = cut_deep_stack(reduced, &reduced->samples.items[i].stack);
    return result ?: keep_types(reduced, &job->kind);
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

static struct kind kind_of(const struct sb_profile *profile, size_t type)
{
    const char *name = sb_profile_text(profile, profile->types.items[type].name);
    bool is_cpu = !strcmp(name, "cpu");
    struct kind kind = { .type = type, .is_time = is_cpu || !strcmp(name, "wall") };

    kind.count_type = kind.is_time ? sb_profile_find_type(profile, "samples") : -1;
    kind.heap_type = sb_heap_find_types(profile, (size_t[SB_HEAP_TYPES]){ 0 })
                         ? sb_heap_type_named(name)
                         : SB_HEAP_TYPES;
    bool is_caused = !strcmp(name, SB_TYPE_CAUSED_DELAY);

    kind.is_of_locks =
        sb_profile_has_locks(profile) &&
        (is_caused || !strcmp(name, SB_TYPE_DELAY) || !strcmp(name, SB_TYPE_CONTENTIONS));
    if (kind.is_of_locks)
        name = is_caused ? "mutex" : "block";
    make_identifier(is_cpu                           ? "process_cpu"
                    : kind.heap_type < SB_HEAP_TYPES ? "memory"
                                                     : name,
                    kind.name);
    return kind;
}

static int send_type(struct job *job, const struct sb_profile *profile, size_t type)
{
    job->kind = kind_of(profile, type);
    /* Pyroscope has no such types, and would add up peaks. */
    if (job->kind.heap_type == SB_PEAK_SPACE || job->kind.heap_type == SB_FREED_SPACE)
        return 0;
    int result = sb_series_choose(&job->pyroscope->policy, job->kind.name, profile, &job->series);

    if (result == 0 && job->kind.heap_type < SB_HEAP_TYPES)
        result = sb_series_add_heap_labels(&job->series, profile);
    if (result < 0 || (result = sb_profile_create(&job->reduced)) < 0)
        return result;
    result = reduce(profile, job);
    if (result == 0 && (job->kind.is_time || job->reduced->samples.count))
        result = send_range(job, (struct range){ 0, job->reduced->samples.count });
    sb_profile_destroy(job->reduced);
    return result;
}

int sb_pyroscope_send(struct sb_pyroscope *pyroscope, const struct sb_profile *profile,
                      size_t parts_to_skip)
{
    struct job job = { .pyroscope = pyroscope, .parts_to_skip = parts_to_skip };
    int count_type = sb_profile_find_type(profile, "samples"), result = 0;

    if (profile->start_unix_ns < 0 || profile->start_unix_ns > INT64_MAX / 2)
        return sb_fail(EINVAL, "its start time is out of range");
    if (sb_profile_find_type(profile, "cpu") < 0 && sb_profile_find_type(profile, "wall") < 0)
        return sb_fail(EINVAL, "it holds neither CPU nor wall time");
    if (profile->types.count > SB_MAX_TYPES)
        return sb_fail(EINVAL, "it holds more than %d sample types", SB_MAX_TYPES);
    for (size_t type = 0; type < profile->types.count && result == 0; type++)
        if ((int)type != count_type)
            result = send_type(&job, profile, type);
    return result;
}
