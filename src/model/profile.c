/* The profile's life, its tables of code, and its samples. */
#include "model/profile.h"

#include "base/error.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int sb_profile_create(struct sb_profile **out)
{
    struct sb_profile *profile = calloc(1, sizeof *profile);

    if (!profile || SB_ARRAY_PUSH(&profile->strings, (struct sb_string){ "", 0 }) ||
        SB_ARRAY_PUSH(&profile->mappings, (struct sb_profile_mapping){ 0 }) ||
        SB_ARRAY_PUSH(&profile->functions, (struct sb_function){ 0 }) ||
        SB_ARRAY_PUSH(&profile->locations, (struct sb_location){ 0 }) ||
        SB_ARRAY_PUSH(&profile->stacks, (struct sb_stack){ 0 }) ||
        SB_ARRAY_PUSH(&profile->label_sets, (struct sb_label_set){ 0 })) {
        sb_profile_destroy(profile);
        return sb_fail_no_memory();
    }
    *out = profile;
    return 0;
}

void sb_profile_destroy(struct sb_profile *profile)
{
    if (!profile)
        return;
    for (size_t i = 0; i < profile->text_blocks.count; i++)
        free(profile->text_blocks.items[i]);
    free(profile->text_blocks.items);
    free(profile->strings.items);
    free(profile->mappings.items);
    free(profile->functions.items);
    free(profile->lines.items);
    free(profile->locations.items);
    free(profile->stacks.items);
    free(profile->labels.items);
    free(profile->label_sets.items);
    free(profile->types.items);
    free(profile->samples.items);
    free(profile->values.items);
    free(profile->comments.items);
    sb_hash_index_deinit(&profile->string_index);
    sb_hash_index_deinit(&profile->mapping_index);
    sb_hash_index_deinit(&profile->function_index);
    sb_hash_index_deinit(&profile->location_index);
    sb_hash_index_deinit(&profile->stack_index);
    sb_hash_index_deinit(&profile->label_set_index);
    sb_hash_index_deinit(&profile->comment_index);
    free(profile);
}

static bool mappings_equal(const struct sb_profile_mapping *a, const struct sb_profile_mapping *b)
{
    return a->path == b->path && a->build_id == b->build_id && a->start == b->start &&
           a->limit == b->limit && a->file_offset == b->file_offset &&
           a->file_addresses == b->file_addresses && a->module == b->module;
}

int sb_profile_intern_mapping(struct sb_profile *profile, const struct sb_profile_mapping *mapping,
                              uint32_t *out)
{
    uint32_t hash = sb_hash_pair((uint64_t)mapping->path << 32 | mapping->build_id, mapping->start);

    SB_HASH_INDEX_FOR_EACH (id, &profile->mapping_index, hash) {
        if (mappings_equal(&profile->mappings.items[id], mapping)) {
            /* It now has the locations of both, so it can promise only what both did. */
            profile->mappings.items[id].flags &= mapping->flags;
            *out = id;
            return 0;
        }
    }
    return SB_HASH_INDEX_APPEND(&profile->mapping_index, hash, &profile->mappings, *mapping, out);
}

int sb_profile_intern_function(struct sb_profile *profile, const struct sb_function *function,
                               uint32_t *out)
{
    uint32_t hash = sb_hash_pair((uint64_t)function->name << 32 | function->system_name,
                                 (uint64_t)function->file << 32 | function->start_line);

    SB_HASH_INDEX_FOR_EACH (id, &profile->function_index, hash) {
        if (!memcmp(&profile->functions.items[id], function, sizeof *function)) {
            *out = id;
            return 0;
        }
    }
    return SB_HASH_INDEX_APPEND(&profile->function_index, hash, &profile->functions, *function,
                                out);
}

/* Appends the lines to the table and points the location at them. */
static int store_lines(struct sb_profile *profile, const struct sb_line *lines, size_t line_count,
                       struct sb_location *location)
{
    int error = SB_ARRAY_RESERVE(&profile->lines, line_count);

    if (error)
        return error;
    location->first_line = (uint32_t)profile->lines.count;
    location->line_count = (uint32_t)line_count;
    for (size_t i = 0; i < line_count; i++)
        profile->lines.items[profile->lines.count++] = lines[i];
    return 0;
}

static bool has_lines(const struct sb_profile *profile, const struct sb_location *location,
                      const struct sb_line *lines, size_t line_count)
{
    return location->line_count == line_count &&
           (!line_count || !memcmp(&profile->lines.items[location->first_line], lines,
                                   line_count * sizeof *lines));
}

int sb_profile_intern_location(struct sb_profile *profile, uint32_t mapping, uint64_t address,
                               const struct sb_line *lines, size_t line_count, uint32_t *out)
{
    struct sb_location location = { .address = address, .mapping = mapping };
    uint64_t lines_hash = line_count ? sb_hash_bytes(lines, line_count * sizeof *lines) : 0;
    uint32_t hash = sb_hash_pair(lines_hash << 32 | mapping, address);

    SB_HASH_INDEX_FOR_EACH (id, &profile->location_index, hash) {
        const struct sb_location *known = &profile->locations.items[id];

        if (known->address == address && known->mapping == mapping &&
            has_lines(profile, known, lines, line_count)) {
            *out = id;
            return 0;
        }
    }
    return store_lines(profile, lines, line_count, &location)
               ?: SB_HASH_INDEX_APPEND(&profile->location_index, hash, &profile->locations,
                                       location, out);
}

int sb_profile_intern_named_location(struct sb_profile *profile, uint32_t mapping, uint64_t address,
                                     const char *name, uint32_t *out)
{
    struct sb_function function = { 0 };
    struct sb_line line = { 0 };

    return sb_profile_intern_string(profile, name, &function.name)
               ?: sb_profile_intern_function(profile, &function, &line.function)
               ?: sb_profile_intern_location(profile, mapping, address, &line, 1, out);
}

int sb_profile_set_lines(struct sb_profile *profile, uint32_t location, const struct sb_line *lines,
                         size_t line_count)
{
    return store_lines(profile, lines, line_count, &profile->locations.items[location]);
}

/* A new branch of the tree is a run of consecutive ids. Only its first stack goes into the index;
 * the others are found right after their callers. That saves most lookups and most of the index. */
int sb_profile_intern_stack(struct sb_profile *profile, uint32_t caller, uint32_t location,
                            uint32_t *out)
{
    const struct sb_stack *stacks = profile->stacks.items;
    struct sb_stack stack = { caller, location };
    uint32_t next = caller + 1, hash;

    if (next == profile->stacks.count && next < INT32_MAX) {
        int error = SB_ARRAY_PUSH(&profile->stacks, stack);

        if (!error)
            *out = next;
        return error;
    }
    if (next < profile->stacks.count && stacks[next].caller == caller &&
        stacks[next].location == location) {
        *out = next;
        return 0;
    }
    hash = sb_hash_pair(caller, location);
    SB_HASH_INDEX_FOR_EACH (id, &profile->stack_index, hash) {
        if (stacks[id].caller == caller && stacks[id].location == location) {
            *out = id;
            return 0;
        }
    }
    return SB_HASH_INDEX_APPEND(&profile->stack_index, hash, &profile->stacks, stack, out);
}

int sb_profile_add_type(struct sb_profile *profile, const char *name, const char *unit)
{
    struct sb_value_type type;
    int error = sb_profile_intern_string(profile, name, &type.name)
                    ?: sb_profile_intern_string(profile, unit, &type.unit)
                    ?: SB_ARRAY_PUSH(&profile->types, type);

    if (!error)
        profile->weight_type = profile->types.count - 1;
    return error;
}

int sb_profile_intern_type(struct sb_profile *profile, const char *name, const char *unit,
                           size_t *out)
{
    size_t width = profile->types.count;
    struct sb_value_type type;
    int error = sb_profile_intern_string(profile, name, &type.name)
                    ?: sb_profile_intern_string(profile, unit, &type.unit);

    for (*out = 0; !error && *out < width; ++*out)
        if (!memcmp(&profile->types.items[*out], &type, sizeof type))
            return 0;
    if (!error && width >= SB_MAX_TYPES)
        return sb_fail(E2BIG, "a profile holds at most %d sample types", SB_MAX_TYPES);
    error = error
                ?: SB_ARRAY_RESERVE(&profile->values, profile->samples.count)
                ?: SB_ARRAY_PUSH(&profile->types, type);
    if (error)
        return error;
    for (size_t i = profile->samples.count; i-- > 0;) {
        int64_t *values = sb_profile_values(profile, i);

        memmove(values, &profile->values.items[i * width], width * sizeof *values);
        values[width] = 0;
    }
    profile->values.count += profile->samples.count;
    return 0;
}

void sb_profile_keep_types(struct sb_profile *profile, const size_t *types, size_t count)
{
    struct sb_value_type kept_types[SB_MAX_TYPES];
    int64_t values[SB_MAX_TYPES];

    for (size_t i = 0; i < profile->samples.count; i++) {
        for (size_t type = 0; type < count; type++)
            values[type] = sb_profile_values(profile, i)[types[type]];
        memcpy(&profile->values.items[i * count], values, count * sizeof *values);
    }
    for (size_t type = 0; type < count; type++)
        kept_types[type] = profile->types.items[types[type]];
    memcpy(profile->types.items, kept_types, count * sizeof *kept_types);
    profile->types.count = count;
    profile->values.count = profile->samples.count * count;
    profile->weight_type = count - 1;
}

int sb_profile_add_sample(struct sb_profile *profile, const struct sb_sample *sample,
                          const int64_t *values)
{
    int64_t magnitude = profile->magnitude;
    int error;

    for (size_t i = 0; i < profile->types.count; i++)
        if (values[i] == INT64_MIN ||
            __builtin_add_overflow(magnitude, llabs(values[i]), &magnitude))
            return sb_fail(EOVERFLOW, "the samples' values add up to more than 63 bits");
    error = SB_ARRAY_RESERVE(&profile->values, profile->types.count)
                ?: SB_ARRAY_PUSH(&profile->samples, *sample);
    if (error)
        return error;
    for (size_t i = 0; i < profile->types.count; i++)
        profile->values.items[profile->values.count++] = values[i];
    profile->magnitude = magnitude;
    return 0;
}

int sb_profile_add_comment(struct sb_profile *profile, const char *text)
{
    uint32_t comment, place;
    int error = sb_profile_intern_string(profile, text, &comment);

    if (error)
        return error;
    SB_HASH_INDEX_FOR_EACH (id, &profile->comment_index, sb_hash_pair(comment, 0))
        if (profile->comments.items[id] == comment)
            return 0;
    return SB_HASH_INDEX_APPEND(&profile->comment_index, sb_hash_pair(comment, 0),
                                &profile->comments, comment, &place);
}

int sb_profile_set_clock(struct sb_profile *profile, const char *clock)
{
    return sb_profile_intern_string(profile, clock, &profile->clock);
}
