#include "report/heap_overview.h"

#include "base/error.h"
#include "base/text.h"
#include "model/heap.h"
#include "report/printer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 5 };

/* A library's function, such as strdup() or a container's, says little about who wanted the memory.
 * So each stack counts for its innermost frame of the program's own, if it has one. */
static uint32_t find_owner(const struct sb_frames *frames, const struct sb_profile *profile,
                           uint32_t stack)
{
    const struct sb_stack *stacks = profile->stacks.items;

    for (uint32_t outer = stack; stacks[outer].caller; outer = stacks[outer].caller) {
        uint32_t location = stacks[outer].location;

        for (uint32_t i = frames->first[location]; i < frames->first[location + 1]; i++) {
            const struct sb_named_frame *frame = &frames->frames.items[frames->ids.items[i]];

            if (!frame->is_system && frame->kind != SB_FRAME_TRUNCATED)
                return frames->ids.items[i];
        }
    }
    return frames->ids.items[frames->first[stacks[stack].location]];
}

static int64_t total_of(const struct sb_profile *profile, size_t type)
{
    int64_t total = 0;

    for (size_t i = 0; i < profile->samples.count; i++)
        total += sb_profile_values(profile, i)[type];
    return total;
}

static void print_heaviest(const struct sb_printer *printer, const struct sb_frames *frames,
                           int64_t *by_frame)
{
    for (int row = 0; row < ROWS; row++) {
        size_t heaviest = 0;

        for (size_t i = 0; i < frames->frames.count; i++)
            heaviest = by_frame[i] > by_frame[heaviest] ? i : heaviest;
        if (by_frame[heaviest] <= 0)
            return;
        size_t columns = sb_printer_weight(printer, by_frame[heaviest]);

        columns += (size_t)fprintf(printer->stream, "  ");
        sb_print_frame_line(&frames->frames.items[heaviest], columns, printer->stream);
        by_frame[heaviest] = 0;
    }
}

static int print_type(const struct sb_profile *profile, const struct sb_frames *frames,
                      const size_t types[SB_HEAP_TYPES], enum sb_heap_type type, FILE *stream)
{
    struct sb_profile view = *profile;
    int64_t *by_stack = sb_sum_by_stack(profile, view.weight_type = types[type]);
    int64_t *by_frame = calloc(frames->frames.count + 1, sizeof *by_frame);
    const struct sb_printer printer = sb_text_printer(&view, ROWS, stream);
    int error = by_stack && by_frame ? 0 : sb_fail_no_memory();

    fprintf(stream, "%s: %s",
            type == SB_ALLOC_SPACE  ? "Allocated"
            : type == SB_PEAK_SPACE ? "Held at the peak"
                                    : "Never freed",
            sb_weight_text(&view, printer.total).text);
    if (type != SB_PEAK_SPACE) {
        int64_t count =
            total_of(profile, types[type == SB_ALLOC_SPACE ? SB_ALLOC_OBJECTS : SB_INUSE_OBJECTS]);

        fprintf(stream, " in %" PRId64 " block%s", count, count == 1 ? "" : "s");
    }
    fprintf(stream, " (--type %s)\n", sb_heap_type_names[type].name);
    if (by_stack && by_frame) {
        for (uint32_t stack = 1; stack < profile->stacks.count; stack++)
            if (by_stack[stack])
                by_frame[find_owner(frames, profile, stack)] += by_stack[stack];
        print_heaviest(&printer, frames, by_frame);
    }
    fputc('\n', stream);
    free(by_stack);
    free(by_frame);
    return error;
}

void sb_heap_notes_print(const struct sb_profile *profile, FILE *stream)
{
    sb_print_notes(profile, SB_HEAP_NOTE_PREFIX, stream);
}

int sb_heap_overview_print(const struct sb_profile *profile, FILE *stream)
{
    size_t types[SB_HEAP_TYPES];
    struct sb_frames frames;

    if (!sb_heap_find_types(profile, types))
        return 0;
    int error = sb_frames_init(&frames, profile, SB_SAME_NAME_AND_MODULE)
                    ?: print_type(profile, &frames, types, SB_ALLOC_SPACE, stream)
                    ?: print_type(profile, &frames, types, SB_PEAK_SPACE, stream)
                    ?: print_type(profile, &frames, types, SB_INUSE_SPACE, stream);

    sb_frames_deinit(&frames);
    sb_heap_notes_print(profile, stream);
    return error;
}
