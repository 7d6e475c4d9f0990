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

static int decode_stack(struct sample_reader *reader, uint32_t *out)
{
    int error = 0;

    reader->locations.count = 0;
    for (size_t i = 0; !error && i < reader->location_fields.count; i++)
        error = sb_wire_append_numbers(&reader->location_fields.items[i], &reader->locations);
    *out = 0;
    for (size_t i = reader->locations.count; !error && i-- > 0;) {
        uint32_t location;

        error = sb_pprof_find_id(&reader->tables->locations, reader->locations.items[i], &location)
                    ?: sb_profile_intern_stack(reader->profile, *out, location, out);
    }
    return error;
}

static int read_stack(struct sample_reader *reader, uint32_t *out)
{
    struct sb_span packed;
    XXH128_hash_t hash;
    uint32_t place;

    if (reader->location_fields.count != 1 || !reader->location_fields.items[0].span.start)
        return decode_stack(reader, out);
    packed = reader->location_fields.items[0].span;
    hash = XXH3_128bits(packed.start, sb_span_size(packed));
    SB_HASH_INDEX_FOR_EACH (id, &reader->stack_index, (uint32_t)hash.low64) {
        if (reader->stacks.items[id].digest == hash.high64) {
            *out = reader->stacks.items[id].stack;
            return 0;
        }
    }
    return decode_stack(reader, out)
               ?: SB_HASH_INDEX_APPEND(&reader->stack_index, (uint32_t)hash.low64, &reader->stacks,
                                       ((struct known_stack){ hash.high64, *out }), &place);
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
    return read_stack(reader, &sample.stack)
               ?: sb_profile_intern_label_set(profile, reader->labels.items, reader->labels.count,
                                              &sample.label_set)
               ?: sb_profile_add_sample(profile, &sample, (const int64_t *)reader->values.items);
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
    free(reader.stacks.items);
    sb_hash_index_deinit(&reader.stack_index);
    free(reader.previous_labels.items);
    free(reader.location_fields.items);
    free(reader.labels.items);
    free(reader.locations.items);
    free(reader.values.items);
    return error;
}
