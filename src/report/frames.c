#include "report/frames.h"

#include "base/error.h"
#include "report/names.h"
#include "report/system_code.h"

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

/* Gives a frame the name of its module or file. Code without source is told apart by its module,
 * and frames that are not code, such as "[unsampled]", keep their names. */
static void name_after_place(const struct sb_profile *profile, const struct sb_location *location,
                             uint32_t file, bool by_file, struct sb_named_frame *frame)
{
    const char *module = sb_profile_module_name(profile, location->mapping);

    frame->module = by_file && !file ? module : "";
    if (by_file && file)
        frame->name = sb_profile_text(profile, file);
    else if (*module)
        frame->name = by_file ? "[no source]" : module;
    else if (*frame->name != '[')
        frame->name = SB_NAME_UNKNOWN;
}

/* A function is the program's own if any of its lines is. */
static void judge_last_frame(struct sb_frames *frames, const struct sb_profile *profile,
                             const struct sb_location *location, uint32_t index)
{
    struct sb_named_frame *frame = &frames->frames.items[frames->ids.items[frames->ids.count - 1]];

    frame->is_system =
        frame->is_system &&
        sb_is_system_code(frame->name, sb_profile_module_name(profile, location->mapping),
                          sb_profile_text(profile, sb_frame_file(profile, location, index)));
}

static int add_location(struct sb_frames *frames, const struct sb_profile *profile,
                        uint32_t location, enum sb_frame_identity identity)
{
    const struct sb_location *entry = &profile->locations.items[location];
    struct sb_named_frame frame = { .module = "",
                                    .kind = sb_profile_location_kind(profile, location),
                                    .is_system = true };
    int error = 0;

    if (identity == SB_SAME_NAME_AND_MODULE)
        frame.module = sb_profile_module_name(profile, entry->mapping);
    for (uint32_t i = 0; !error && i < sb_location_frame_count(entry); i++) {
        char buffer[SB_FRAME_NAME_BYTES], *stable = NULL;

        frame.name = sb_profile_frame_name(profile, location, i, buffer);
        if (identity == SB_SAME_MODULE || identity == SB_SAME_FILE)
            name_after_place(profile, entry, sb_frame_file(profile, entry, i),
                             identity == SB_SAME_FILE, &frame);
        if (identity == SB_SAME_STABLE_NAME)
            frame.name = stable = sb_name_stable(frame.name);
        error = frame.name ? add_frame(frames, frame) : sb_fail_no_memory();
        if (!error)
            judge_last_frame(frames, profile, entry, i);
        free(stable);
    }
    frames->first[location + 1] = (uint32_t)frames->ids.count;
    return error;
}

static bool may_be_cause(const struct sb_named_frame *frame, const struct sb_profile *profile,
                         uint32_t location)
{
    return frame->name[0] == '[' && frame->kind == SB_FRAME_NATIVE &&
           strcmp(frame->name, SB_NAME_UNKNOWN) != 0 &&
           !*sb_profile_module_name(profile, profile->locations.items[location].mapping);
}

/* Folded text brackets modules and kernel functions too, so a cause is known by its place. */
static void mark_causes(struct sb_frames *frames, const struct sb_profile *profile)
{
    const struct sb_stack *stacks = profile->stacks.items;
    struct sb_named_frame *named = frames->frames.items;
    uint32_t last = 0;

    for (uint32_t id = 1; id < profile->locations.count; id++)
        if (may_be_cause(&named[sb_outermost_frame(frames, id)], profile, id))
            last = id;
    for (size_t id = 1; last && id < profile->stacks.count; id++) {
        uint32_t caller = stacks[id].caller, location = stacks[id].location;

        if (!caller || location > last || stacks[caller].caller)
            continue;
        struct sb_named_frame *frame = &named[sb_outermost_frame(frames, location)];
        enum sb_frame_kind root = sb_profile_location_kind(profile, stacks[caller].location);

        if ((root == SB_FRAME_TRUNCATED || root == SB_FRAME_UNSAMPLED) &&
            may_be_cause(frame, profile, location))
            frame->kind = root;
    }
}

int sb_frames_init(struct sb_frames *frames, const struct sb_profile *profile,
                   enum sb_frame_identity identity)
{
    int error;

    *frames = (struct sb_frames){ .first = calloc(profile->locations.count + 1, sizeof(uint32_t)) };
    error = frames->first ? sb_profile_create(&frames->names) : sb_fail_no_memory();
    for (uint32_t location = 0; !error && location < profile->locations.count; location++)
        error = add_location(frames, profile, location, identity);
    if (!error)
        mark_causes(frames, profile);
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

int sb_frames_mark_stacks(const struct sb_frames *frames, const struct sb_profile *profile,
                          const uint8_t *of_frame, uint8_t *of_stack)
{
    uint8_t *of_location = calloc(profile->locations.count, sizeof *of_location);

    if (!of_location)
        return sb_fail_no_memory();
    for (size_t location = 0; location < profile->locations.count; location++)
        for (uint32_t i = frames->first[location]; i < frames->first[location + 1]; i++)
            of_location[location] |= of_frame[frames->ids.items[i]];
    for (size_t id = 0; id < profile->stacks.count; id++) {
        struct sb_stack stack = profile->stacks.items[id];

        of_stack[id] = of_location[stack.location] | (stack.caller ? of_stack[stack.caller] : 0);
    }
    free(of_location);
    return 0;
}

int64_t *sb_sum_by_stack(const struct sb_profile *profile, size_t type)
{
    int64_t *sums = calloc(profile->stacks.count, sizeof *sums);

    for (size_t i = 0; sums && i < profile->samples.count; i++)
        sums[profile->samples.items[i].stack] += sb_profile_values(profile, i)[type];
    return sums;
}

/* A walk over the tree of stacks, depth first, which visits each once. A frame's total grows by all
 * that is seen between entering its outermost call and leaving it. */
struct stack_walk {
    const struct sb_frames *frames;
    struct sb_frame_sum *sums;
    uint32_t *depths; /* by frame: how often it is on the current stack */
    int64_t seen;
};

static void enter(struct stack_walk *walk, uint32_t location, int64_t weight)
{
    const uint32_t *first = &walk->frames->first[location], *ids = walk->frames->ids.items;

    for (uint32_t i = first[0]; i < first[1]; i++)
        if (!walk->depths[ids[i]]++)
            walk->sums[ids[i]].total -= walk->seen;
    walk->sums[ids[first[0]]].self += weight;
    walk->seen += weight;
}

static void leave(struct stack_walk *walk, uint32_t location)
{
    const uint32_t *first = &walk->frames->first[location], *ids = walk->frames->ids.items;

    for (uint32_t i = first[0]; i < first[1]; i++)
        if (!--walk->depths[ids[i]])
            walk->sums[ids[i]].total += walk->seen;
}

struct stack_links {
    uint32_t first_callee, next_sibling;
};

static void walk_stacks(struct stack_walk *walk, const struct sb_profile *profile,
                        const int64_t *by_stack, struct stack_links *links)
{
    const struct sb_stack *stacks = profile->stacks.items;

    for (uint32_t id = (uint32_t)profile->stacks.count - 1; id > 0; id--) {
        if (by_stack[id] || links[id].first_callee) {
            links[id].next_sibling = links[stacks[id].caller].first_callee;
            links[stacks[id].caller].first_callee = id;
        }
    }
    enter(walk, 0, by_stack[0]);
    leave(walk, 0);
    for (uint32_t id = links[0].first_callee, next; id; id = next) {
        /* Callees usually follow their caller in the table, but siblings lie far apart. */
        __builtin_prefetch(&stacks[links[id].next_sibling]);
        __builtin_prefetch(&links[links[id].next_sibling]);
        __builtin_prefetch(&by_stack[links[id].next_sibling]);
        enter(walk, stacks[id].location, by_stack[id]);
        for (next = links[id].first_callee; id && !next; id = stacks[id].caller) {
            leave(walk, stacks[id].location);
            next = links[id].next_sibling;
        }
    }
}

int sb_frames_sum_stacks(const struct sb_frames *frames, const struct sb_profile *profile,
                         const int64_t *by_stack, struct sb_frame_sum **out)
{
    size_t count = frames->frames.count;
    struct stack_links *links = calloc(profile->stacks.count, sizeof *links);
    struct stack_walk walk = { frames, .depths = calloc(count, sizeof(uint32_t)) };

    walk.sums = by_stack && links && walk.depths ? calloc(count, sizeof *walk.sums) : NULL;
    if (walk.sums) {
        walk_stacks(&walk, profile, by_stack, links);
        *out = walk.sums;
    }
    free(links);
    free(walk.depths);
    return walk.sums ? 0 : sb_fail_no_memory();
}

int sb_frames_sum(const struct sb_frames *frames, const struct sb_profile *profile, size_t type,
                  struct sb_frame_sum **out)
{
    int64_t *by_stack = sb_sum_by_stack(profile, type);
    int error = sb_frames_sum_stacks(frames, profile, by_stack, out);

    free(by_stack);
    return error;
}
