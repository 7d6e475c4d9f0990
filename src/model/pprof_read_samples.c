/* Reads the samples of a pprof file, which are nearly all of a large one. Most repeat an earlier
 * stack and the previous sample's labels, and those are recognised by their bytes. */
#include "base/clock.h"
#include "base/error.h"
#include "model/pprof_reader.h"
#include "model/pprof_schema.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* A label that says more than 36 years is some other tool's idea of time. */
#define MAX_TIME_US ((INT64_C(1) << 60) / (int64_t)SB_NS_PER_US)

/* With the index's hash this makes 96 bits, which identify a stack's bytes. Comparing the bytes
 * themselves would miss the cache on every sample. */
struct known_stack {
    uint64_t digest;
    uint32_t stack;
};

/* A sample whose stack is yet to be looked up. */
struct pending_stack {
    size_t sample;
    struct sb_field locations;
    XXH128_hash_t hash;
};

/* A large profile's tables outgrow the caches. Looking up many stacks together lets their misses
 * overlap. */
enum { BATCH_STACKS = 64 };

struct known_label {
    struct sb_span message;
    struct sb_label label;
};

struct sample_reader {
    const struct sb_pprof_tables *tables;
    struct sb_profile *profile;
    uint32_t time_name, time_unit;
    SB_ARRAY(struct known_stack) stacks;
    struct sb_hash_index stack_index;
    SB_ARRAY(struct known_label) previous_labels; /* by their place in the sample */
    struct pending_stack pending[BATCH_STACKS];
    size_t pending_count;

    /* The parts of one sample. */
    SB_ARRAY(struct sb_field) location_fields;
    SB_ARRAY(struct sb_label) labels;
    sb_numbers locations, values;
};

static bool spans_equal(struct sb_span a, struct sb_span b)
{
    return sb_span_size(a) == sb_span_size(b) &&
           (a.start == a.end || !memcmp(a.start, b.start, sb_span_size(a)));
}

static int decode_stack(struct sample_reader *reader, const struct sb_field *fields, size_t count,
                        uint32_t *out)
{
    int error = 0;

    reader->locations.count = 0;
    for (size_t i = 0; !error && i < count; i++)
        error = sb_wire_append_numbers(&fields[i], &reader->locations);
    *out = 0;
    for (size_t i = reader->locations.count; !error && i-- > 0;) {
        uint32_t location;

        error = sb_pprof_find_id(&reader->tables->locations, reader->locations.items[i], &location)
                    ?: sb_profile_intern_stack(reader->profile, *out, location, out);
    }
    return error;
}

static int look_up_stack(struct sample_reader *reader, const struct pending_stack *pending)
{
    uint32_t *out = &reader->profile->samples.items[pending->sample].stack;
    uint32_t hash = (uint32_t)pending->hash.low64, place;

    SB_HASH_INDEX_FOR_EACH (id, &reader->stack_index, hash) {
        if (reader->stacks.items[id].digest == pending->hash.high64) {
            *out = reader->stacks.items[id].stack;
            return 0;
        }
    }
    return decode_stack(reader, &pending->locations, 1, out)
               ?: SB_HASH_INDEX_APPEND(&reader->stack_index, hash, &reader->stacks,
                                       ((struct known_stack){ pending->hash.high64, *out }),
                                       &place);
}

static int look_up_pending(struct sample_reader *reader)
{
    int error = 0;

    for (size_t i = 0; i < reader->pending_count; i++)
        SB_HASH_INDEX_FOR_EACH (id, &reader->stack_index, (uint32_t)reader->pending[i].hash.low64)
            __builtin_prefetch(&reader->stacks.items[id]);
    for (size_t i = 0; !error && i < reader->pending_count; i++)
        error = look_up_stack(reader, &reader->pending[i]);
    reader->pending_count = 0;
    return error;
}

/* Gives the last sample its stack, now or with the rest of its batch. */
static int read_stack(struct sample_reader *reader)
{
    const struct sb_field *fields = reader->location_fields.items;
    const struct sb_hash_index *index = &reader->stack_index;
    struct pending_stack pending = { .sample = reader->profile->samples.count - 1 };

    if (reader->location_fields.count != 1 || !fields->span.start)
        return decode_stack(reader, fields, reader->location_fields.count,
                            &reader->profile->samples.items[pending.sample].stack);
    pending.locations = *fields;
    pending.hash = XXH3_128bits(fields->span.start, sb_span_size(fields->span));
    if (index->capacity)
        __builtin_prefetch(&index->slots[(uint32_t)pending.hash.low64 & (index->capacity - 1)]);
    reader->pending[reader->pending_count++] = pending;
    return reader->pending_count == BATCH_STACKS ? look_up_pending(reader) : 0;
}

static int decode_label(const struct sb_pprof_tables *tables, struct sb_span message,
                        struct sb_label *out)
{
    uint64_t numbers[LABEL_UNIT + 1];
    int error = sb_wire_read_numbers(message, numbers, SB_COUNT_OF(numbers))
                    ?: sb_pprof_find_string(tables, numbers[LABEL_NAME], &out->name)
                    ?: sb_pprof_find_string(tables, numbers[LABEL_TEXT], &out->text)
                    ?: sb_pprof_find_string(tables, numbers[LABEL_UNIT], &out->unit);

    out->number = out->text ? 0 : (int64_t)numbers[LABEL_NUMBER];
    return error;
}

static int read_label(struct sample_reader *reader, struct sb_span message, size_t place,
                      struct sb_sample *sample)
{
    struct known_label *known;
    struct sb_label label;
    int error = 0;

    if (place == reader->previous_labels.count &&
        SB_ARRAY_PUSH(&reader->previous_labels, (struct known_label){ 0 }))
        return -ENOMEM;
    known = &reader->previous_labels.items[place];
    if (!spans_equal(known->message, message))
        error = decode_label(reader->tables, message, &known->label);
    known->message = message;
    label = known->label;

    /* pprof too takes a label with nothing but a name for none. */
    if (error || (!label.text && !label.number && !label.unit))
        return error;
    if (reader->time_name && label.name == reader->time_name && label.unit == reader->time_unit &&
        !label.text && label.number >= 0 && label.number < MAX_TIME_US) {
        sample->time_ns = label.number * (int64_t)SB_NS_PER_US;
        return 0;
    }
    if (label.text || label.unit == label.name)
        label.unit = 0;
    return SB_ARRAY_PUSH(&reader->labels, label);
}

static int read_sample(struct sample_reader *reader, struct sb_span message)
{
    struct sb_profile *profile = reader->profile;
    struct sb_sample sample = { .time_ns = SB_NO_TIME };
    size_t label_count = 0;

    reader->location_fields.count = reader->labels.count = reader->values.count = 0;
    while (message.start < message.end) {
        struct sb_field field;
        int error = sb_wire_take_field(&message, &field);

        if (!error && field.id == SAMPLE_LOCATION)
            error = SB_ARRAY_PUSH(&reader->location_fields, field);
        else if (!error && field.id == SAMPLE_VALUE)
            error = sb_wire_append_numbers(&field, &reader->values);
        else if (!error && field.id == SAMPLE_LABEL)
            error = read_label(reader, field.span, label_count++, &sample);
        if (error)
            return error;
    }
    if (reader->values.count != profile->types.count)
        return sb_fail(EINVAL, "sample %zu has %zu values, but there are %zu sample types",
                       profile->samples.count + 1, reader->values.count, profile->types.count);
    return sb_profile_intern_label_set(profile, reader->labels.items, reader->labels.count,
                                              &sample.label_set)
               ?: sb_profile_add_sample(profile, &sample, (const int64_t *)reader->values.items) ?: read_stack(reader);
}

int sb_pprof_read_samples(const struct sb_pprof_tables *tables, struct sb_span fields)
{
    struct sample_reader reader = { .tables = tables,
                                    .profile = tables->profile,
                                    .time_unit =
                                        sb_profile_find_string(tables->profile, TIME_UNIT) };
    int error = 0;

    if (reader.time_unit)
        reader.time_name = sb_profile_find_string(tables->profile, SB_LABEL_TIME);
    while (!error && fields.start < fields.end) {
        struct sb_field field;

        error = sb_wire_take_field(&fields, &field);
        if (!error && field.id == PROFILE_SAMPLE)
            error = read_sample(&reader, field.span);
    }
    error = error ?: look_up_pending(&reader);
    free(reader.stacks.items);
    sb_hash_index_deinit(&reader.stack_index);
    free(reader.previous_labels.items);
    free(reader.location_fields.items);
    free(reader.labels.items);
    free(reader.locations.items);
    free(reader.values.items);
    return error;
}
