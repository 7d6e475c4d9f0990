#include "report/assembly/annotate.h"

#include "base/error.h"
#include "report/tally.h"
#include "symbols/client/symbolizer.h"

#include <stdlib.h>
#include <string.h>

int32_t sb_assembly_find(const struct sb_assembly *assembly, uint64_t address)
{
    size_t low = 0, high = assembly->instructions.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (assembly->instructions.items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return (int32_t)low - 1;
}

static void link_jump(struct sb_assembly *assembly, size_t from, struct sb_branch branch)
{
    struct sb_listed_instruction *instructions = assembly->instructions.items;
    int32_t to = branch.target && !branch.is_call ? sb_assembly_find(assembly, branch.target) : -1;

    if (to >= 0 && instructions[to].address == branch.target) {
        instructions[from].jump = to;
        instructions[to].is_jump_target = true;
    }
}

static void copy_source(struct sb_listed_instruction *instruction, const struct sb_profile *from,
                        uint32_t id)
{
    const struct sb_location *location = &from->locations.items[id];
    struct sb_line line;

    if (!location->line_count)
        return;
    line = from->lines.items[location->first_line];
    instruction->line = line.line;
    instruction->file = sb_profile_text(from, sb_frame_file(from, location, 0));
    if (location->line_count > 1)
        instruction->inlined = sb_profile_text(from, from->functions.items[line.function].name);
}

static const char *outermost_name(const struct sb_profile *profile, uint32_t id)
{
    const struct sb_location *location = &profile->locations.items[id];
    uint32_t last = location->first_line + location->line_count - 1;

    if (!location->line_count)
        return "";
    return sb_profile_text(profile,
                           profile->functions.items[profile->lines.items[last].function].name);
}

/* With its holder hidden, an inlined function is a location's outermost frame. But the code is the
 * holder's, and must go by its name. */
static void restore_holder(struct sb_assembly *assembly, uint32_t id)
{
    const struct sb_profile *scratch = assembly->scratch;
    char buffer[SB_FRAME_NAME_BYTES];

    for (uint32_t i = 0; i + 1 < scratch->locations.items[id].line_count; i++)
        if (!strcmp(sb_profile_frame_name(scratch, id, i, buffer), assembly->function))
            assembly->function = outermost_name(scratch, id);
}

/* The addresses become locations of a profile without samples, which is what the symbolizer names.
 */
int sb_assembly_add_source(struct sb_assembly *assembly, const struct sb_branch *branches,
                           uint32_t mapping, struct sb_symbolizer *symbolizer)
{
    struct sb_listed_instruction *instructions = assembly->instructions.items;
    struct sb_profile *scratch = assembly->scratch;
    size_t count = assembly->instructions.count;
    struct {
        uint32_t own, target;
    } *locations = calloc(count, sizeof *locations);
    int error = 0;

    if (!locations)
        return sb_fail_no_memory();
    for (size_t i = 0; !error && i < count; i++) {
        link_jump(assembly, i, branches[i]);
        error = sb_profile_intern_location(scratch, mapping, instructions[i].address, NULL, 0,
                                           &locations[i].own);
        if (!error && branches[i].target && instructions[i].jump < 0)
            error = sb_profile_intern_location(scratch, mapping, branches[i].target, NULL, 0,
                                               &locations[i].target);
    }
    error = error ?: sb_symbolizer_finish(symbolizer, scratch, SB_WAIT_FOR_ALL);
    for (size_t i = 0; !error && i < count; i++) {
        copy_source(&instructions[i], scratch, locations[i].own);
        if (locations[i].target)
            instructions[i].callee = outermost_name(scratch, locations[i].target);
    }
    if (!error)
        restore_holder(assembly, locations[assembly->sampled.items[0].instruction].own);
    free(locations);
    return error;
}

/* To the sums, each instruction is a frame, and all other code is frame 0. */
static int add_weights(struct sb_assembly *assembly, const struct sb_profile *profile,
                       uint32_t *number_of_location, const int64_t *by_stack)
{
    size_t location_count = profile->locations.count;
    struct sb_frames frames = { .frames.count = assembly->instructions.count + 1,
                                .first = calloc(location_count + 1, sizeof(uint32_t)),
                                .ids = { .items = number_of_location, .count = location_count } };
    struct sb_frame_sum *sums = NULL;
    int error;

    if (!frames.first)
        return sb_fail_no_memory();
    for (uint32_t location = 0; location <= location_count; location++)
        frames.first[location] = location;
    error = sb_frames_sum_stacks(&frames, profile, by_stack, &sums);
    for (size_t i = 0; sums && i < assembly->instructions.count; i++) {
        assembly->instructions.items[i].self = sums[i + 1].self;
        assembly->instructions.items[i].total = sums[i + 1].total;
    }
    free(frames.first);
    free(sums);
    return error;
}

static int tally_callees(const struct sb_assembly *assembly, const struct sb_profile *profile,
                         const struct sb_frames *frames, const uint32_t *number_of_location,
                         const int64_t *by_stack, struct sb_tally *callees)
{
    const struct sb_stack *stacks = profile->stacks.items;
    int64_t *below = calloc(profile->stacks.count, sizeof *below);
    int error = 0;

    if (!below)
        return sb_fail_no_memory();
    for (size_t id = profile->stacks.count - 1; !error && id > 0; id--) {
        uint32_t number = number_of_location[stacks[stacks[id].caller].location];
        struct sb_tally_row *row;

        below[id] += by_stack[id];
        below[stacks[id].caller] += below[id];
        if (!number || *assembly->instructions.items[number - 1].callee || !below[id])
            continue;
        row = sb_tally_row(callees, number - 1, sb_outermost_frame(frames, stacks[id].location));
        if (row)
            row->total += below[id];
        else
            error = sb_fail_no_memory();
    }
    free(below);
    return error;
}

int sb_assembly_add_samples(struct sb_assembly *assembly, const struct sb_branch *branches,
                            const struct sb_profile *profile, const struct sb_frames *frames,
                            const int64_t *by_stack)
{
    /* One more than the index of the location's instruction. */
    uint32_t *number_of_location = calloc(profile->locations.count, sizeof(uint32_t));
    struct sb_listed_instruction *instructions = assembly->instructions.items;
    struct sb_tally callees = { 0 };
    bool calls_pointers = false;
    int error;

    if (!number_of_location)
        return sb_fail_no_memory();
    for (size_t i = 0; i < assembly->sampled.count; i++) {
        struct sb_sampled_instruction sampled = assembly->sampled.items[i];
        struct sb_listed_instruction *instruction = &instructions[sampled.instruction];

        number_of_location[sampled.location] = sampled.instruction + 1;
        calls_pointers |= branches[sampled.instruction].is_call && !*instruction->callee;
        /* The profile may have been named from a debug file that is not here. */
        if (!instruction->line)
            copy_source(instruction, profile, sampled.location);
    }
    error = add_weights(assembly, profile, number_of_location, by_stack);
    if (!error && calls_pointers)
        error = tally_callees(assembly, profile, frames, number_of_location, by_stack, &callees);
    sb_tally_sort(&callees);
    for (size_t i = 0; i < callees.rows.count; i++) {
        const struct sb_tally_row *row = &callees.rows.items[i];

        if (branches[row->key].is_call && !*instructions[row->key].callee)
            instructions[row->key].callee = frames->frames.items[row->subkey].name;
    }
    sb_tally_deinit(&callees);
    free(number_of_location);
    return error;
}
