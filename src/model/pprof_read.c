/* Reads pprof. A file may have its fields in any order, so each table is read in a pass of its
 * own, after those that it refers to. */
#include "base/error.h"
#include "model/inspect.h"
#include "model/pprof.h"
#include "model/pprof_reader.h"
#include "model/pprof_schema.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Later times count as unknown, so that no sum of them overflows. These are 146 and 36 years. */
#define MAX_START_NS (UINT64_C(1) << 62)
#define MAX_DURATION_NS (UINT64_C(1) << 60)

struct table_reader {
    struct sb_pprof_tables tables;
    struct sb_profile *profile;
    struct sb_span runs[PROFILE_DEFAULT_TYPE + 1]; /* from each field's first use to its last */
    uint64_t numbers[PROFILE_DEFAULT_TYPE + 1];
    bool has_no_load_bias;
    sb_numbers comments;
    SB_ARRAY(struct sb_line) lines;
};

static int find_optional_id(const struct sb_id_map *map, uint64_t id, uint32_t *out)
{
    *out = 0;
    return id ? sb_pprof_find_id(map, id, out) : 0;
}

static int read_string(struct table_reader *reader, const struct sb_field *field)
{
    uint32_t id;

    return sb_profile_intern_bytes(reader->profile, (const char *)field->span.start,
                                   sb_span_size(field->span), &id)
               ?: SB_ARRAY_PUSH(&reader->tables.strings, id);
}

static int read_value_type(struct table_reader *reader, struct sb_span message,
                           struct sb_value_type *out)
{
    uint64_t numbers[VALUE_TYPE_UNIT + 1];

    return sb_wire_read_numbers(message, numbers, SB_COUNT_OF(numbers))
               ?: sb_pprof_find_string(&reader->tables, numbers[VALUE_TYPE_NAME], &out->name)
               ?: sb_pprof_find_string(&reader->tables, numbers[VALUE_TYPE_UNIT], &out->unit);
}

static int read_sample_type(struct table_reader *reader, const struct sb_field *field)
{
    struct sb_profile *profile = reader->profile;
    struct sb_value_type type = { 0 };

    return read_value_type(reader, field->span, &type)
               ?: sb_profile_add_type(profile, sb_profile_text(profile, type.name),
                                      sb_profile_text(profile, type.unit));
}

static int read_period_type(struct table_reader *reader, const struct sb_field *field)
{
    return read_value_type(reader, field->span, &reader->profile->period_type);
}

static const char *value_after(const char *comment, const char *name)
{
    return strncmp(comment, name, strlen(name)) ? NULL : comment + strlen(name);
}

static int apply_comment(struct table_reader *reader, const char *comment)
{
    struct sb_profile *profile = reader->profile;
    const char *value;

    if ((value = value_after(comment, COMMENT_CLOCK)))
        return sb_profile_set_clock(profile, value);
    if ((value = value_after(comment, COMMENT_LOST_SAMPLES)))
        profile->lost_samples += strtoull(value, NULL, 10);
    else if ((value = value_after(comment, COMMENT_TIME_RESOLUTION)))
        profile->time_resolution_ns = (int64_t)(strtoull(value, NULL, 10) % MAX_DURATION_NS);
    else if (!strcmp(comment, COMMENT_LOAD_BIAS "0"))
        reader->has_no_load_bias = true;
    else
        return sb_profile_add_comment(profile, comment);
    return 0;
}

static int read_comments(struct table_reader *reader, const struct sb_field *field)
{
    int error;

    reader->comments.count = 0;
    error = sb_wire_append_numbers(field, &reader->comments);
    for (size_t i = 0; !error && i < reader->comments.count; i++) {
        uint32_t text = 0;

        error = sb_pprof_find_string(&reader->tables, reader->comments.items[i], &text)
                    ?: apply_comment(reader, sb_profile_text(reader->profile, text));
    }
    return error;
}

static int read_mapping(struct table_reader *reader, const struct sb_field *field)
{
    uint64_t numbers[MAPPING_FIRST_FLAG + MAPPING_FLAG_COUNT];
    const struct sb_pprof_tables *tables = &reader->tables;
    struct sb_profile_mapping mapping = { 0 };
    uint32_t id;
    int error = sb_wire_read_numbers(field->span, numbers, SB_COUNT_OF(numbers));

    mapping.start = numbers[MAPPING_START];
    mapping.limit = numbers[MAPPING_LIMIT];
    mapping.file_offset = numbers[MAPPING_FILE_OFFSET];
    /* The file may be a merge with another tool's, whose relocated code lies far above 4 GiB. */
    mapping.file_addresses = reader->has_no_load_bias && mapping.start <= UINT32_MAX;
    for (uint32_t flag = 0; flag < MAPPING_FLAG_COUNT; flag++)
        mapping.flags |= (uint32_t)(numbers[MAPPING_FIRST_FLAG + flag] != 0) << flag;
    error = error
                ?: sb_pprof_find_string(tables, numbers[MAPPING_PATH], &mapping.path)
                ?: sb_pprof_find_string(tables, numbers[MAPPING_BUILD_ID], &mapping.build_id)
                ?: sb_profile_intern_mapping(reader->profile, &mapping, &id);
    if (error)
        return error;
    if (!reader->profile->main_mapping)
        reader->profile->main_mapping = id;
    return sb_pprof_define_id(&reader->tables.mappings, numbers[MAPPING_ID], id);
}

static uint32_t line_number(uint64_t number)
{
    return number <= INT32_MAX ? (uint32_t)number : 0;
}

static int read_function(struct table_reader *reader, const struct sb_field *field)
{
    const struct sb_pprof_tables *tables = &reader->tables;
    uint64_t numbers[FUNCTION_START_LINE + 1];
    int error = sb_wire_read_numbers(field->span, numbers, SB_COUNT_OF(numbers));
    struct sb_function function = { .start_line = line_number(numbers[FUNCTION_START_LINE]) };
    uint32_t id;

    return error
               ?: sb_pprof_find_string(tables, numbers[FUNCTION_NAME], &function.name)
               ?: sb_pprof_find_string(tables, numbers[FUNCTION_SYSTEM_NAME], &function.system_name)
               ?: sb_pprof_find_string(tables, numbers[FUNCTION_FILE], &function.file)
               ?: sb_profile_intern_function(reader->profile, &function, &id)
               ?: sb_pprof_define_id(&reader->tables.functions, numbers[FUNCTION_ID], id);
}

static int read_line(struct table_reader *reader, struct sb_span message)
{
    uint64_t numbers[LINE_NUMBER + 1];
    int error = sb_wire_read_numbers(message, numbers, SB_COUNT_OF(numbers));
    struct sb_line line = { .line = line_number(numbers[LINE_NUMBER]) };

    if (error)
        return error;
    return find_optional_id(&reader->tables.functions, numbers[LINE_FUNCTION], &line.function)
               ?: SB_ARRAY_PUSH(&reader->lines, line);
}

static int read_location(struct table_reader *reader, const struct sb_field *field)
{
    uint64_t numbers[LOCATION_LINE] = { 0 };
    uint32_t mapping, id;

    reader->lines.count = 0;
    for (struct sb_span rest = field->span; rest.start < rest.end;) {
        struct sb_field part;
        int error = sb_wire_take_field(&rest, &part);

        if (!error && part.id == LOCATION_LINE)
            error = read_line(reader, part.span);
        if (error)
            return error;
        if (part.id < SB_COUNT_OF(numbers))
            numbers[part.id] = part.number;
    }
    return find_optional_id(&reader->tables.mappings, numbers[LOCATION_MAPPING], &mapping)
               ?: sb_profile_intern_location(reader->profile, mapping, numbers[LOCATION_ADDRESS],
                                             reader->lines.items, reader->lines.count, &id)
               ?: sb_pprof_define_id(&reader->tables.locations, numbers[LOCATION_ID], id);
}

static int find_fields(struct table_reader *reader, struct sb_span rest)
{
    while (rest.start < rest.end) {
        const uint8_t *start = rest.start;
        struct sb_field field;
        int error = sb_wire_take_field(&rest, &field);

        if (error)
            return error;
        if (field.id < SB_COUNT_OF(reader->runs)) {
            reader->runs[field.id] =
                (struct sb_span){ reader->runs[field.id].start ?: start, rest.start };
            reader->numbers[field.id] = field.number;
        }
    }
    return 0;
}

static int read_each(struct table_reader *reader, uint32_t id,
                     int (*read)(struct table_reader *, const struct sb_field *))
{
    int error = 0;

    for (struct sb_span rest = reader->runs[id]; !error && rest.start < rest.end;) {
        struct sb_field field;

        error = sb_wire_take_field(&rest, &field);
        if (!error && field.id == id)
            error = read(reader, &field);
    }
    return error;
}

static int read_strings(struct table_reader *reader)
{
    int error = read_each(reader, PROFILE_STRING, read_string);

    if (!error && (!reader->tables.strings.count || reader->tables.strings.items[0]))
        return sb_fail(EINVAL, "it is not pprof, or is truncated: it has no table of strings "
                               "that begins with the empty one");
    return error;
}

static int read_description(struct table_reader *reader)
{
    struct sb_profile *profile = reader->profile;
    const struct sb_pprof_tables *tables = &reader->tables;
    const uint64_t *numbers = reader->numbers;
    uint32_t default_type = 0;
    int error = read_each(reader, PROFILE_SAMPLE_TYPE, read_sample_type)
                    ?: read_each(reader, PROFILE_PERIOD_TYPE, read_period_type)
                    ?: read_each(reader, PROFILE_COMMENT, read_comments)
                    ?: sb_pprof_find_string(tables, numbers[PROFILE_DEFAULT_TYPE], &default_type);

    if (error)
        return error;
    if (!profile->types.count)
        return sb_fail(EINVAL, "it has no sample types, so it is not a whole pprof profile");
    for (size_t i = 0; default_type && i < profile->types.count; i++)
        if (profile->types.items[i].name == default_type)
            profile->weight_type = i;
    if (numbers[PROFILE_PERIOD] < MAX_DURATION_NS)
        profile->period = (int64_t)numbers[PROFILE_PERIOD];
    if (numbers[PROFILE_TIME] < MAX_START_NS)
        profile->start_unix_ns = (int64_t)numbers[PROFILE_TIME];
    if (numbers[PROFILE_DURATION] < MAX_DURATION_NS)
        profile->duration_ns = (int64_t)numbers[PROFILE_DURATION];
    return 0;
}

int sb_pprof_decode(const void *bytes, size_t size, struct sb_profile **out)
{
    struct table_reader reader = { .tables = { .mappings.noun = "mapping",
                                               .functions.noun = "function",
                                               .locations.noun = "location" } };
    int error = sb_profile_create(&reader.profile);

    reader.tables.profile = reader.profile;
    error = error
                ?: find_fields(&reader, (struct sb_span){ bytes, (const uint8_t *)bytes + size })
                ?: read_strings(&reader)
                ?: read_description(&reader)
                ?: read_each(&reader, PROFILE_MAPPING, read_mapping)
                ?: read_each(&reader, PROFILE_FUNCTION, read_function)
                ?: read_each(&reader, PROFILE_LOCATION, read_location)
                ?: sb_pprof_read_samples(&reader.tables, reader.runs[PROFILE_SAMPLE]);
    free(reader.tables.strings.items);
    sb_id_map_deinit(&reader.tables.mappings);
    sb_id_map_deinit(&reader.tables.functions);
    sb_id_map_deinit(&reader.tables.locations);
    free(reader.comments.items);
    free(reader.lines.items);
    if (error)
        sb_profile_destroy(reader.profile);
    else
        *out = reader.profile;
    return error;
}
