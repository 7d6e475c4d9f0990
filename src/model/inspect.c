#include "model/inspect.h"

#include "base/clock.h"
#include "base/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *function_name(const struct sb_profile *profile,
                                 const struct sb_location *location, uint32_t index)
{
    const struct sb_function *function;

    if (index >= location->line_count)
        return "";
    function =
        &profile->functions.items[profile->lines.items[location->first_line + index].function];
    return sb_profile_text(profile, function->name ? function->name : function->system_name);
}

static bool is_jit(const struct sb_profile *profile, uint32_t mapping)
{
    const char *path = sb_profile_text(profile, profile->mappings.items[mapping].path);

    return !strncmp(path, SB_JIT_PATH_PREFIX, strlen(SB_JIT_PATH_PREFIX)) ||
           !strcmp(path, SB_PYTHON_PATH);
}

enum sb_frame_kind sb_profile_location_kind(const struct sb_profile *profile, uint32_t location)
{
    const struct sb_location *entry = &profile->locations.items[location];
    const char *name = function_name(profile, entry, 0);

    if (!strcmp(name, SB_NAME_TRUNCATED))
        return SB_FRAME_TRUNCATED;
    if (!strcmp(name, SB_NAME_UNSAMPLED))
        return SB_FRAME_UNSAMPLED;
    return is_jit(profile, entry->mapping) ? SB_FRAME_JIT : SB_FRAME_NATIVE;
}

const char *sb_path_file_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

const char *sb_profile_module_name(const struct sb_profile *profile, uint32_t mapping)
{
    const char *path = sb_profile_text(profile, profile->mappings.items[mapping].path);

    return path[0] == '[' ? path : sb_path_file_name(path);
}

const char *sb_profile_frame_name(const struct sb_profile *profile, uint32_t location,
                                  uint32_t index, char buffer[SB_FRAME_NAME_BYTES])
{
    const struct sb_location *entry = &profile->locations.items[location];
    const struct sb_profile_mapping *mapping = &profile->mappings.items[entry->mapping];
    const char *name = function_name(profile, entry, index), *module;
    uint64_t address = entry->address;

    if (*name)
        return name;
    module = sb_profile_module_name(profile, entry->mapping);
    if (!*module)
        return SB_NAME_UNKNOWN;
    if (is_jit(profile, entry->mapping))
        return module;
    if (!mapping->file_addresses)
        address += mapping->file_offset - mapping->start;
    if (snprintf(buffer, SB_FRAME_NAME_BYTES, "%s+0x%" PRIx64, module, address) >=
        SB_FRAME_NAME_BYTES)
        return module;
    return buffer;
}

bool sb_profile_has_label(const struct sb_profile *profile, uint32_t label_set, const char *name,
                          const char *text)
{
    const struct sb_label *label = sb_profile_find_label(profile, label_set, name);

    return label && !strcmp(sb_profile_text(profile, label->text), text);
}

bool sb_profile_is_blocked(const struct sb_profile *profile, uint32_t label_set)
{
    return sb_profile_has_label(profile, label_set, SB_LABEL_STATE, SB_STATE_BLOCKED);
}

bool sb_profile_is_runnable(const struct sb_profile *profile, uint32_t label_set)
{
    return sb_profile_has_label(profile, label_set, SB_LABEL_STATE, SB_STATE_RUNNABLE);
}

bool sb_profile_weighs_time(const struct sb_profile *profile)
{
    return profile->types.count &&
           !strcmp(sb_profile_text(profile, profile->types.items[profile->weight_type].unit),
                   "nanoseconds");
}

int64_t sb_profile_period_ns(const struct sb_profile *profile)
{
    bool is_time = !strcmp(sb_profile_text(profile, profile->period_type.unit), "nanoseconds");

    return is_time && profile->period > 0 ? profile->period : 0;
}

int sb_profile_find_type(const struct sb_profile *profile, const char *name)
{
    for (size_t i = 0; i < profile->types.count; i++)
        if (!strcmp(sb_profile_text(profile, profile->types.items[i].name), name))
            return (int)i;
    return -1;
}

/* Returns the kind of each stack's outermost frame, or NULL. */
static uint8_t *root_kinds(const struct sb_profile *profile)
{
    uint8_t *kinds = calloc(profile->stacks.count, sizeof *kinds);

    for (size_t id = 1; kinds && id < profile->stacks.count; id++) {
        struct sb_stack stack = profile->stacks.items[id];

        kinds[id] = stack.caller ? kinds[stack.caller]
                                 : (uint8_t)sb_profile_location_kind(profile, stack.location);
    }
    return kinds;
}

int sb_profile_health(const struct sb_profile *profile, struct sb_health *out)
{
    struct sb_health health = { .clock = sb_profile_text(profile, profile->clock),
                                .lost_samples = profile->lost_samples,
                                .complete_share = 1 };
    int count_type = sb_profile_find_type(profile, "samples");
    uint8_t *kinds = root_kinds(profile);
    int64_t sampled_weight;

    if (!kinds)
        return sb_fail_no_memory();
    for (size_t i = 0; i < profile->samples.count; i++) {
        enum sb_frame_kind kind = kinds[profile->samples.items[i].stack];
        int64_t count = count_type < 0 ? 1 : sb_profile_values(profile, i)[count_type];

        health.total_weight += sb_profile_weight(profile, i);
        if (kind == SB_FRAME_UNSAMPLED)
            health.unsampled_weight += sb_profile_weight(profile, i);
        else
            health.samples += count;
        if (kind == SB_FRAME_TRUNCATED)
            health.truncated_samples += count;
    }
    free(kinds);

    if (health.samples > 0)
        health.complete_share = 1 - (double)health.truncated_samples / (double)health.samples;
    if (sb_profile_period_ns(profile))
        health.requested_hz = (double)SB_NS_PER_S / (double)profile->period;
    sampled_weight = health.total_weight - health.unsampled_weight;
    if (count_type >= 0 && sb_profile_weighs_time(profile) && sampled_weight > 0)
        health.real_hz = (double)health.samples * (double)SB_NS_PER_S / (double)sampled_weight;
    *out = health;
    return 0;
}
