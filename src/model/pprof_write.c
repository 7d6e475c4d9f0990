/* Writes pprof. The profile's ids serve as the file's, but for two mappings. Each message is
 * compressed as soon as it is encoded, so the whole is never in memory uncompressed. */
#include "base/clock.h"
#include "base/error.h"
#include "model/pprof.h"
#include "model/pprof_schema.h"

#include <inttypes.h>
#include <pb_encode.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

enum { VARINT_MAX_BYTES = 10, FIELD_HEAD_MAX_BYTES = 1 + VARINT_MAX_BYTES, FRAMES_AT_ONCE = 64 };
enum { COMPRESS_BYTES = 64 * 1024, GZIP_WINDOW_BITS = 15 + 16, GZIP_MEMORY_LEVEL = 8 };

/* The first failure sticks, and makes the functions below do nothing. */
struct pprof_writer {
    const struct sb_profile *profile;
    struct sb_bytes file;           /* fields of Profile that await compression */
    struct sb_bytes message, inner; /* a field of Profile, and a field of that */
    struct sb_bytes stack;          /* that of the previous sample, encoded */
    struct sb_bytes labels;         /* every label set, encoded */
    struct sb_bytes compressed;
    z_stream gzip;
    uint64_t string_count;
    size_t program_mapping;
    int error;
};

static void put_raw(struct pprof_writer *writer, struct sb_bytes *out, const void *bytes,
                    size_t size)
{
    if (!size || (writer->error = writer->error ?: SB_ARRAY_RESERVE(out, size)))
        return;
    memcpy(out->items + out->count, bytes, size);
    out->count += size;
}

/* Returns a stream into the free space of `out`; add its bytes_written to the count afterwards. */
static pb_ostream_t room_for(struct pprof_writer *writer, struct sb_bytes *out, size_t size)
{
    writer->error = writer->error ?: SB_ARRAY_RESERVE(out, size);
    return writer->error ? pb_ostream_from_buffer(NULL, 0)
                         : pb_ostream_from_buffer(out->items + out->count, size);
}

static void put_varint(struct pprof_writer *writer, struct sb_bytes *out, uint64_t value)
{
    pb_ostream_t stream = room_for(writer, out, VARINT_MAX_BYTES);

    pb_encode_varint(&stream, value);
    out->count += stream.bytes_written;
}

static void put_head(struct pprof_writer *writer, struct sb_bytes *out, pb_wire_type_t type,
                     uint32_t field, uint64_t value)
{
    pb_ostream_t stream = room_for(writer, out, FIELD_HEAD_MAX_BYTES);

    pb_encode_tag(&stream, type, field);
    pb_encode_varint(&stream, value);
    out->count += stream.bytes_written;
}

static void put_number(struct pprof_writer *writer, struct sb_bytes *out, uint32_t field,
                       uint64_t value)
{
    if (value)
        put_head(writer, out, PB_WT_VARINT, field, value);
}

/* Moves what has been encoded in `message` to a field of `out`. */
static void put_message(struct pprof_writer *writer, struct sb_bytes *out, uint32_t field,
                        struct sb_bytes *message)
{
    put_head(writer, out, PB_WT_STRING, field, message->count);
    put_raw(writer, out, message->items, message->count);
    message->count = 0;
}

static void compress_file(struct pprof_writer *writer, int flush)
{
    struct sb_bytes *out = &writer->compressed;
    z_stream *gzip = &writer->gzip;

    gzip->next_in = writer->file.items;
    gzip->avail_in = (uInt)writer->file.count;
    while (!(writer->error = writer->error ?: SB_ARRAY_RESERVE(out, COMPRESS_BYTES))) {
        gzip->next_out = out->items + out->count;
        gzip->avail_out = COMPRESS_BYTES;
        deflate(gzip, flush);
        out->count += COMPRESS_BYTES - gzip->avail_out;
        if (gzip->avail_out)
            break;
    }
    writer->file.count = 0;
}

/* Makes `writer->message` a field of the profile. */
static void end_message(struct pprof_writer *writer, uint32_t field)
{
    put_message(writer, &writer->file, field, &writer->message);
    if (writer->file.count >= COMPRESS_BYTES)
        compress_file(writer, Z_NO_FLUSH);
}

/* Ends a string that is begun in `writer->message`, and returns its index. */
static uint64_t write_string(struct pprof_writer *writer, const char *text)
{
    put_raw(writer, &writer->message, text, strlen(text));
    end_message(writer, PROFILE_STRING);
    return writer->string_count++;
}

static void write_value_type(struct pprof_writer *writer, uint32_t field, struct sb_value_type type)
{
    put_number(writer, &writer->message, VALUE_TYPE_NAME, type.name);
    put_number(writer, &writer->message, VALUE_TYPE_UNIT, type.unit);
    end_message(writer, field);
}

static void write_comment(struct pprof_writer *writer, const char *name, const char *value)
{
    put_raw(writer, &writer->message, name, strlen(name));
    put_number(writer, &writer->file, PROFILE_COMMENT, write_string(writer, value));
}

static void write_number_comment(struct pprof_writer *writer, const char *name, uint64_t number)
{
    char value[sizeof "18446744073709551615"];

    snprintf(value, sizeof value, "%" PRIu64, number);
    write_comment(writer, name, value);
}

static bool has_file_addresses(const struct sb_profile *profile)
{
    for (size_t id = 1; id < profile->mappings.count; id++)
        if (profile->mappings.items[id].file_addresses)
            return true;
    return false;
}

static void write_description(struct pprof_writer *writer)
{
    const struct sb_profile *profile = writer->profile;

    for (size_t i = 0; i < profile->types.count; i++)
        write_value_type(writer, PROFILE_SAMPLE_TYPE, profile->types.items[i]);
    if (profile->weight_type + 1 < profile->types.count)
        put_number(writer, &writer->file, PROFILE_DEFAULT_TYPE,
                   profile->types.items[profile->weight_type].name);
    write_value_type(writer, PROFILE_PERIOD_TYPE, profile->period_type);
    put_number(writer, &writer->file, PROFILE_PERIOD, (uint64_t)profile->period);
    put_number(writer, &writer->file, PROFILE_TIME, (uint64_t)profile->start_unix_ns);
    put_number(writer, &writer->file, PROFILE_DURATION, (uint64_t)profile->duration_ns);

    for (size_t i = 0; i < profile->comments.count; i++)
        put_number(writer, &writer->file, PROFILE_COMMENT, profile->comments.items[i]);
    if (profile->clock)
        write_comment(writer, COMMENT_CLOCK, sb_profile_text(profile, profile->clock));
    if (profile->lost_samples)
        write_number_comment(writer, COMMENT_LOST_SAMPLES, profile->lost_samples);
    if (profile->time_resolution_ns)
        write_number_comment(writer, COMMENT_TIME_RESOLUTION,
                             (uint64_t)profile->time_resolution_ns);
    if (has_file_addresses(profile))
        write_number_comment(writer, COMMENT_LOAD_BIAS, 0);
}

/* pprof takes the first mapping for the program, and Parca refuses ids that are out of order. So
 * the program's mapping and mapping 1 trade ids. */
static size_t traded_mapping_id(const struct pprof_writer *writer, size_t id)
{
    return id == writer->program_mapping ? 1 : id == 1 ? writer->program_mapping : id;
}

static void write_mapping(struct pprof_writer *writer, size_t id)
{
    const struct sb_profile_mapping *mapping =
        &writer->profile->mappings.items[traded_mapping_id(writer, id)];
    struct sb_bytes *out = &writer->message;

    put_number(writer, out, MAPPING_ID, id);
    put_number(writer, out, MAPPING_START, mapping->start);
    put_number(writer, out, MAPPING_LIMIT, mapping->limit);
    put_number(writer, out, MAPPING_FILE_OFFSET, mapping->file_offset);
    put_number(writer, out, MAPPING_PATH, mapping->path);
    put_number(writer, out, MAPPING_BUILD_ID, mapping->build_id);
    for (uint32_t flag = 0; flag < MAPPING_FLAG_COUNT; flag++)
        put_number(writer, out, MAPPING_FIRST_FLAG + flag, mapping->flags >> flag & 1);
    end_message(writer, PROFILE_MAPPING);
}

static void write_mappings(struct pprof_writer *writer)
{
    const struct sb_profile *profile = writer->profile;
    size_t first = profile->main_mapping;

    for (size_t id = 1; !first && id < profile->mappings.count; id++) {
        const char *path = sb_profile_text(profile, profile->mappings.items[id].path);

        if (path[0] != '[' && !strstr(path, ".so"))
            first = id;
    }
    writer->program_mapping = first ?: 1;
    for (size_t id = 1; id < profile->mappings.count; id++)
        write_mapping(writer, id);
}

static void write_function(struct pprof_writer *writer, size_t id)
{
    const struct sb_function *function = &writer->profile->functions.items[id];
    struct sb_bytes *out = &writer->message;

    put_number(writer, out, FUNCTION_ID, id);
    put_number(writer, out, FUNCTION_NAME, function->name);
    put_number(writer, out, FUNCTION_SYSTEM_NAME, function->system_name);
    put_number(writer, out, FUNCTION_FILE, function->file);
    put_number(writer, out, FUNCTION_START_LINE, function->start_line);
    end_message(writer, PROFILE_FUNCTION);
}

static void write_location(struct pprof_writer *writer, size_t id)
{
    const struct sb_location *location = &writer->profile->locations.items[id];
    struct sb_bytes *out = &writer->message;

    put_number(writer, out, LOCATION_ID, id);
    put_number(writer, out, LOCATION_MAPPING, traded_mapping_id(writer, location->mapping));
    put_number(writer, out, LOCATION_ADDRESS, location->address);
    for (uint32_t i = 0; i < location->line_count; i++) {
        struct sb_line line = writer->profile->lines.items[location->first_line + i];

        put_number(writer, &writer->inner, LINE_FUNCTION, line.function);
        put_number(writer, &writer->inner, LINE_NUMBER, line.line);
        put_message(writer, out, LOCATION_LINE, &writer->inner);
    }
    end_message(writer, PROFILE_LOCATION);
}

static void put_label(struct pprof_writer *writer, struct sb_bytes *out, struct sb_label label)
{
    /* pprof drops a 0 that has no unit; it takes the name for the unit of other such numbers. */
    if (!label.text && !label.number && !label.unit)
        label.unit = label.name;
    put_number(writer, &writer->inner, LABEL_NAME, label.name);
    put_number(writer, &writer->inner, LABEL_TEXT, label.text);
    put_number(writer, &writer->inner, LABEL_NUMBER, (uint64_t)label.number);
    put_number(writer, &writer->inner, LABEL_UNIT, label.unit);
    put_message(writer, out, SAMPLE_LABEL, &writer->inner);
}

/* Returns where each set starts in `writer->labels`, and where the last one ends; or NULL. */
static size_t *encode_label_sets(struct pprof_writer *writer)
{
    const struct sb_profile *profile = writer->profile;
    size_t *starts = calloc(profile->label_sets.count + 1, sizeof *starts);

    for (size_t id = 0; starts && id < profile->label_sets.count; id++) {
        struct sb_label_set set = profile->label_sets.items[id];

        for (uint32_t i = 0; i < set.count; i++)
            put_label(writer, &writer->labels, profile->labels.items[set.first + i]);
        starts[id + 1] = writer->labels.count;
    }
    return starts;
}

/* Most of a file is the ids of locations, so each is encoded once. */
struct encoded_id {
    pb_byte_t bytes[7], count;
};

static struct encoded_id *encode_location_ids(const struct sb_profile *profile)
{
    struct encoded_id *ids = calloc(profile->locations.count, sizeof *ids);

    for (size_t id = 0; ids && id < profile->locations.count; id++) {
        pb_ostream_t stream = pb_ostream_from_buffer(ids[id].bytes, sizeof ids[id].bytes);

        pb_encode_varint(&stream, id);
        ids[id].count = (pb_byte_t)stream.bytes_written;
    }
    return ids;
}

static void encode_stack(struct pprof_writer *writer, const struct encoded_id *ids, uint32_t stack)
{
    const struct sb_stack *stacks = writer->profile->stacks.items;
    struct sb_bytes *out = &writer->inner;

    writer->stack.count = 0;
    while (stack && !(writer->error =
                          writer->error ?: SB_ARRAY_RESERVE(out, FRAMES_AT_ONCE * sizeof *ids))) {
        pb_byte_t *end = out->items + out->count;

        for (int i = 0; stack && i < FRAMES_AT_ONCE; i++, stack = stacks[stack].caller) {
            const struct encoded_id *id = &ids[stacks[stack].location];

            end = (pb_byte_t *)memcpy(end, id, sizeof *id) + id->count;
        }
        out->count = (size_t)(end - out->items);
    }
    put_message(writer, &writer->stack, SAMPLE_LOCATION, out);
}

/* Lists the samples with equal stacks together, or returns NULL. Such a file is smaller, and is
 * faster to write and to read. */
static uint32_t *order_by_stack(const struct sb_profile *profile)
{
    uint32_t *starts = calloc(profile->stacks.count + 1, sizeof *starts);
    uint32_t *order = starts ? calloc(profile->samples.count + 1, sizeof *order) : NULL;

    if (order) {
        for (size_t i = 0; i < profile->samples.count; i++)
            starts[profile->samples.items[i].stack + 1]++;
        for (size_t stack = 1; stack < profile->stacks.count; stack++)
            starts[stack] += starts[stack - 1];
        for (size_t i = 0; i < profile->samples.count; i++)
            order[starts[profile->samples.items[i].stack]++] = (uint32_t)i;
    }
    free(starts);
    return order;
}

static void write_samples(struct pprof_writer *writer)
{
    const struct sb_profile *profile = writer->profile;
    struct sb_label time = { 0 };
    uint32_t previous_stack = 0;
    struct sb_bytes *out = &writer->message;
    uint32_t *order = order_by_stack(profile);
    size_t *label_starts = encode_label_sets(writer);
    struct encoded_id *ids = encode_location_ids(profile);

    if (!order || !label_starts || !ids)
        writer->error = sb_fail_no_memory();
    time.name = (uint32_t)write_string(writer, SB_LABEL_TIME);
    time.unit = (uint32_t)write_string(writer, TIME_UNIT);
    for (size_t i = 0; i < profile->samples.count && !writer->error; i++) {
        struct sb_sample sample = profile->samples.items[order[i]];
        const size_t *labels = &label_starts[sample.label_set];

        if (sample.stack != previous_stack)
            encode_stack(writer, ids, sample.stack);
        previous_stack = sample.stack;

        put_raw(writer, out, writer->stack.items, writer->stack.count);
        for (size_t type = 0; type < profile->types.count; type++)
            put_varint(writer, &writer->inner,
                       (uint64_t)sb_profile_values(profile, order[i])[type]);
        put_message(writer, out, SAMPLE_VALUE, &writer->inner);
        if (labels[1] > labels[0])
            put_raw(writer, out, writer->labels.items + labels[0], labels[1] - labels[0]);
        if (sample.time_ns != SB_NO_TIME) {
            time.number = sample.time_ns / (int64_t)SB_NS_PER_US;
            put_label(writer, out, time);
        }
        end_message(writer, PROFILE_SAMPLE);
    }
    free(order);
    free(label_starts);
    free(ids);
}

static void write_profile(struct pprof_writer *writer)
{
    const struct sb_profile *profile = writer->profile;

    for (size_t id = 0; id < profile->strings.count; id++)
        write_string(writer, profile->strings.items[id].text);
    write_description(writer);
    write_mappings(writer);
    for (size_t id = 1; id < profile->functions.count; id++)
        write_function(writer, id);
    for (size_t id = 1; id < profile->locations.count; id++)
        write_location(writer, id);
    write_samples(writer);
    compress_file(writer, Z_FINISH);
}

int sb_pprof_encode(const struct sb_profile *profile, struct sb_bytes *out, size_t *raw_bytes)
{
    struct pprof_writer writer = { .profile = profile };

    if (deflateInit2(&writer.gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return sb_fail_no_memory();
    write_profile(&writer);
    if (raw_bytes)
        *raw_bytes = writer.gzip.total_in;
    deflateEnd(&writer.gzip);
    free(writer.file.items);
    free(writer.message.items);
    free(writer.inner.items);
    free(writer.stack.items);
    free(writer.labels.items);
    if (writer.error)
        free(writer.compressed.items);
    else
        *out = writer.compressed;
    return writer.error;
}
