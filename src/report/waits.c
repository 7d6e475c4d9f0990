#include "report/waits.h"

#include "base/error.h"
#include "base/text.h"
#include "report/names.h"
#include "report/tally.h"

#include <inttypes.h>
#include <stdlib.h>

#define NO_FRAME UINT32_MAX

/* The innermost frame of the program's own, and the frame that it called. */
struct wait_place {
    uint32_t waiter, call;
};

/* In a thread with no code of the program's, the call is the innermost frame. */
static struct wait_place find_place(const struct sb_frames *frames, const struct sb_stack *stacks,
                                    uint32_t leaf)
{
    uint32_t call = NO_FRAME, stack = leaf;

    do {
        const uint32_t *first = &frames->first[stacks[stack].location];

        for (uint32_t i = first[0]; i < first[1]; i++) {
            if (!frames->frames.items[frames->ids.items[i]].is_system)
                return (struct wait_place){ frames->ids.items[i], call };
            call = frames->ids.items[i];
        }
    } while ((stack = stacks[stack].caller));
    return (struct wait_place){ NO_FRAME, frames->ids.items[frames->first[stacks[leaf].location]] };
}

/* A row's note is the label set of its longest sample, and its part that sample's weight. */
static int add_sample(const struct sb_profile *profile, const struct sb_frames *frames,
                      size_t index, struct sb_tally *waits, struct sb_tally *seen)
{
    struct sb_sample sample = profile->samples.items[index];
    struct wait_place place = find_place(frames, profile->stacks.items, sample.stack);
    const struct sb_label *tid = sb_profile_find_label(profile, sample.label_set, SB_LABEL_TID);
    struct sb_tally_row *row = sb_tally_row(waits, place.waiter, place.call);
    int64_t weight = sb_profile_weight(profile, index);

    if (!row)
        return sb_fail_no_memory();
    row->total += weight;
    if (weight > row->part) {
        row->part = weight;
        row->note = sample.label_set;
    }
    return sb_tally_count_member(waits, row, tid ? (uint64_t)tid->number : 0, seen);
}

static const char *name_of(const struct sb_frames *frames, uint64_t frame)
{
    return frame == NO_FRAME ? NULL : frames->frames.items[frame].name;
}

static void print_name(const char *before, const char *name, FILE *stream)
{
    char *shortened = name ? sb_name_short(name) : NULL;

    if (name) {
        fputs(before, stream);
        sb_text_print(shortened ?: name, stream);
    }
    free(shortened);
}

static void print_wait(const struct sb_printer *printer, const struct sb_frames *frames,
                       const struct sb_tally_row *row)
{
    const struct sb_label *label =
        sb_profile_find_label(printer->profile, row->note, SB_LABEL_THREAD);
    const char *thread = label ? sb_profile_text(printer->profile, label->text) : NULL;
    const char *waiter = name_of(frames, row->key), *call = name_of(frames, row->subkey);

    if (printer->json) {
        sb_json_open_object(printer->json, NULL);
        sb_json_string_or_null(printer->json, "name", waiter);
        sb_json_string_or_null(printer->json, "in", call);
        sb_json_integer(printer->json, "total", row->total);
        sb_json_integer(printer->json, "threads", row->members);
        sb_json_string_or_null(printer->json, "thread", thread);
        sb_json_close_object(printer->json);
        return;
    }
    sb_printer_weight(printer, row->total);
    fprintf(printer->stream, " %7" PRIu32, row->members);
    print_name("  ", waiter, printer->stream);
    print_name(waiter ? " in " : "  ", call, printer->stream);
    if (thread) {
        fputs(row->members > 1 ? "  (such as " : "  (", printer->stream);
        sb_text_print(thread, printer->stream);
        fputc(')', printer->stream);
    }
    fputc('\n', printer->stream);
}

int sb_waits_print(const struct sb_printer *printer, const struct sb_frames *frames,
                   const bool *is_blocked)
{
    const struct sb_profile *profile = printer->profile;
    struct sb_tally waits = { 0 }, seen = { 0 };
    int error = 0;

    for (size_t i = 0; !error && i < profile->samples.count; i++)
        if (is_blocked[profile->samples.items[i].label_set] && sb_profile_weight(profile, i))
            error = add_sample(profile, frames, i, &waits, &seen);
    sb_tally_sort(&waits);
    sb_printer_open_list(printer, "waits");
    if (!printer->json)
        fprintf(printer->stream, "%*s Threads  Who waits\n", SB_WEIGHT_COLUMNS, "Blocked");
    for (size_t i = 0; i < waits.rows.count && i < printer->rows; i++)
        print_wait(printer, frames, &waits.rows.items[i]);
    sb_printer_close_list(printer);
    sb_tally_deinit(&waits);
    sb_tally_deinit(&seen);
    return error;
}
