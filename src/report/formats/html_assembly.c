#include "report/formats/html_assembly.h"

#include "base/error.h"
#include "report/assembly/assembly.h"
#include "report/names.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

/* The page gets so many functions, and of each the instructions this near to one in a stack. */
enum { MOST_FUNCTIONS = 40, CONTEXT_INSTRUCTIONS = 40 };

/* A function with the code that was inlined into it. */
struct candidate {
    uint32_t function, location; /* any location in it; 0 if it has no code in a file */
    int64_t self, total;
};

static int hottest_first(const void *first, const void *second)
{
    const struct candidate *a = first, *b = second;

    if (a->self != b->self)
        return a->self > b->self ? -1 : 1;
    if (a->total != b->total)
        return a->total > b->total ? -1 : 1;
    return (a->function > b->function) - (a->function < b->function);
}

/* `candidates` start zeroed, one for each function. */
static int rank_functions(const struct sb_profile *profile, const struct sb_frames *frames,
                          struct candidate *candidates)
{
    int64_t *by_stack = sb_sum_by_stack(profile, profile->weight_type);
    struct sb_frame_sum *sums = NULL;
    int error = sb_frames_sum_stacks(frames, profile, by_stack, &sums);

    for (uint32_t stack = 1; !error && stack < profile->stacks.count; stack++) {
        uint32_t location = profile->stacks.items[stack].location;
        uint32_t id = sb_outermost_frame(frames, location);

        if (!profile->locations.items[location].mapping ||
            frames->frames.items[id].kind != SB_FRAME_NATIVE)
            continue;
        candidates[id] = (struct candidate){ id, location, candidates[id].self + by_stack[stack],
                                             sums[id].total };
    }
    qsort(candidates, frames->frames.count, sizeof *candidates, hottest_first);
    free(by_stack);
    free(sums);
    return error;
}

static int put_instruction(struct sb_html_stream *stream,
                           const struct sb_listed_instruction *instruction)
{
    char *callee = sb_name_short(instruction->callee),
         *inlined = sb_name_short(instruction->inlined);
    int error = callee && inlined ? 0 : sb_fail_no_memory();
    char address[24];

    snprintf(address, sizeof address, "%" PRIx64, instruction->address);
    sb_html_put_text(stream, address);
    sb_html_put_text(stream, instruction->text);
    sb_html_put_text(stream, callee ?: "");
    sb_html_put_signed(stream, instruction->jump);
    sb_html_put_text(stream, instruction->file);
    sb_html_put_number(stream, instruction->line);
    sb_html_put_text(stream, inlined ?: "");
    free(callee);
    free(inlined);
    return error;
}

/* Each instruction is one more than its index, then its fields. 0 ends them. */
static int put_instructions(struct sb_html_stream *stream, const struct sb_assembly *assembly)
{
    size_t count = assembly->instructions.count;
    bool *is_near = calloc(count + 1, sizeof *is_near);
    int error = 0;

    if (!is_near)
        return sb_fail_no_memory();
    for (size_t i = 0; i < assembly->sampled.count; i++) {
        size_t at = assembly->sampled.items[i].instruction;

        for (size_t near = at - SB_MIN(at, CONTEXT_INSTRUCTIONS);
             near < SB_MIN(count, at + CONTEXT_INSTRUCTIONS + 1); near++)
            is_near[near] = true;
    }
    for (size_t i = 0; !error && i < count; i++) {
        if (is_near[i]) {
            sb_html_put_number(stream, 1 + i);
            error = put_instruction(stream, &assembly->instructions.items[i]);
        }
    }
    sb_html_put_number(stream, 0);
    free(is_near);
    return error;
}

/* Each is an instruction, and the first and the end of its frames, innermost first. */
static void put_sampled(struct sb_html_stream *stream, const struct sb_assembly *assembly,
                        const struct sb_frames *frames)
{
    sb_html_put_number(stream, assembly->sampled.count);
    for (size_t i = 0; i < assembly->sampled.count; i++) {
        struct sb_sampled_instruction sampled = assembly->sampled.items[i];

        sb_html_put_number(stream, sampled.instruction);
        sb_html_put_number(stream, 1 + frames->first[sampled.location]);
        sb_html_put_number(stream, 1 + frames->first[sampled.location + 1]);
    }
}

static int put_function(struct sb_html_stream *stream, struct sb_disassembler *disassembler,
                        const struct sb_frames *frames, const struct candidate *candidate)
{
    struct sb_assembly assembly;
    int error = sb_disassemble(disassembler, candidate->location, &assembly);

    if (error != -ENOMEM) {
        sb_html_put_number(stream, 1 + candidate->function);
        sb_html_put_text(stream, error ? sb_last_error() : "");
        if (error)
            assembly.instructions.count = assembly.sampled.count = 0;
        error = put_instructions(stream, &assembly);
        put_sampled(stream, &assembly, frames);
    }
    sb_assembly_deinit(&assembly);
    return error;
}

static int put_functions(struct sb_html_stream *stream, const struct sb_profile *profile,
                         const struct sb_frames *frames, const struct sb_output_options *options)
{
    struct candidate *candidates = calloc(frames->frames.count, sizeof *candidates);
    struct sb_disassembler *disassembler = NULL;
    int error;

    if (!candidates)
        return sb_fail_no_memory();
    error = rank_functions(profile, frames, candidates)
                ?: sb_disassembler_create(profile, options->debug_files, &disassembler);
    for (size_t i = 0;
         !error && i < SB_MIN(frames->frames.count, MOST_FUNCTIONS) && candidates[i].total > 0; i++)
        error = put_function(stream, disassembler, frames, &candidates[i]);
    sb_disassembler_destroy(disassembler);
    free(candidates);
    return error;
}

/* Each function starts with its id. 0 ends them. */
int sb_html_put_assembly(struct sb_html_stream *stream, const struct sb_profile *profile,
                         const struct sb_frames *frames, const struct sb_output_options *options)
{
    int error = options->embed_source && !options->diff
                    ? put_functions(stream, profile, frames, options)
                    : 0;

    sb_html_put_number(stream, 0);
    return error;
}
