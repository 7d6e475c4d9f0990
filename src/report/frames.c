#include "report/frames.h"

#include "base/error.h"
#include "report/names.h"

#include <stdlib.h>
#include <string.h>

static uint32_t hash_of(const char *name, const char *module)
{
    return sb_hash_pair(sb_hash_bytes(name, strlen(name)), sb_hash_bytes(module, strlen(module)));
}

static int64_t find(const struct sb_frames *frames, uint32_t hash, const char *name,
                    const char *module)
{
    SB_HASH_INDEX_FOR_EACH (id, &frames->index, hash) {
        const struct sb_named_frame *frame = &frames->frames.items[id];

        if (!strcmp(frame->name, name) && !strcmp(frame->module, module))
            return id;
    }
    return -1;
}

int64_t sb_frames_find(const struct sb_frames *frames, const char *name, const char *module)
{
    return find(frames, hash_of(name, module), name, module);
}

/* Appends the frame's id to `ids`. Its name may be in a buffer, so a new frame gets a copy. */
static int add_frame(struct sb_frames *frames, struct sb_named_frame frame)
{
    uint32_t hash = hash_of(frame.name, frame.module), name, id;
    int64_t known = find(frames, hash, frame.name, frame.module);
    int error;

    if (known >= 0)
        return SB_ARRAY_PUSH(&frames->ids, (uint32_t)known);
    error = sb_profile_intern_string(frames->names, frame.name, &name);
    if (error)
        return error;
    frame.name = sb_profile_text(frames->names, name);
    return SB_HASH_INDEX_APPEND(&frames->index, hash, &frames->frames, frame, &id)
               ?: SB_ARRAY_PUSH(&frames->ids, id);
}

static int add_location(struct sb_frames *frames, const struct sb_profile *profile,
                        uint32_t location, enum sb_frame_identity identity)
{
    const struct sb_location *entry = &profile->locations.items[location];
    struct sb_named_frame frame = { .module = "",
                                    .kind = sb_profile_location_kind(profile, location) };
    int error = 0;

    if (identity == SB_SAME_NAME_AND_MODULE)
        frame.module = sb_profile_module_name(profile, entry->mapping);
    for (uint32_t i = 0; !error && i < sb_location_frame_count(entry); i++) {
        char buffer[SB_FRAME_NAME_BYTES], *stable = NULL;

        frame.name = sb_profile_frame_name(profile, location, i, buffer);
        if (identity == SB_SAME_STABLE_NAME)
            frame.name = stable = sb_name_stable(frame.name);
        error = frame.name ? add_frame(frames, frame) : sb_fail_no_memory();
        free(stable);
    }
    frames->first[location + 1] = (uint32_t)frames->ids.count;
    return error;
}

int sb_frames_init(struct sb_frames *frames, const struct sb_profile *profile,
                   enum sb_frame_identity identity)
{
    int error;

    *frames = (struct sb_frames){ .first = calloc(profile->locations.count + 1, sizeof(uint32_t)) };
    error = frames->first ? sb_profile_create(&frames->names) : sb_fail_no_memory();
    for (uint32_t location = 0; !error && location < profile->locations.count; location++)
        error = add_location(frames, profile, location, identity);
    return error;
}

void sb_frames_deinit(struct sb_frames *frames)
{
    free(frames->frames.items);
    free(frames->first);
    free(frames->ids.items);
    sb_profile_destroy(frames->names);
    sb_hash_index_deinit(&frames->index);
}

int64_t *sb_sum_by_stack(const struct sb_profile *profile, size_t type)
{
    int64_t *sums = calloc(profile->stacks.count, sizeof *sums);

    for (size_t i = 0; sums && i < profile->samples.count; i++)
        sums[profile->samples.items[i].stack] += sb_profile_values(profile, i)[type];
    return sums;
}

/* `counted` holds, for each frame, one more than the last stack that was added to it. */
static void add_stack(const struct sb_frames *frames, const struct sb_stack *stacks, uint32_t leaf,
                      int64_t value, uint32_t *counted, struct sb_frame_sum *sums)
{
    uint32_t stack = leaf;

    sums[frames->ids.items[frames->first[stacks[leaf].location]]].self += value;
    do {
        uint32_t location = stacks[stack].location;

        for (uint32_t i = frames->first[location]; i < frames->first[location + 1]; i++) {
            uint32_t frame = frames->ids.items[i];

            if (counted[frame] != leaf + 1)
                sums[frame].total += value;
            counted[frame] = leaf + 1;
        }
        stack = stacks[stack].caller;
    } while (stack);
}

int sb_frames_sum(const struct sb_frames *frames, const struct sb_profile *profile, size_t type,
                  struct sb_frame_sum **out)
{
    int64_t *by_stack = sb_sum_by_stack(profile, type);
    uint32_t *counted = calloc(frames->frames.count, sizeof *counted);
    struct sb_frame_sum *sums =
        by_stack && counted ? calloc(frames->frames.count, sizeof *sums) : NULL;

    if (sums) {
        for (uint32_t stack = 0; stack < profile->stacks.count; stack++)
            if (by_stack[stack])
                add_stack(frames, profile->stacks.items, stack, by_stack[stack], counted, sums);
        *out = sums;
    }
    free(by_stack);
    free(counted);
    return sums ? 0 : sb_fail_no_memory();
}
