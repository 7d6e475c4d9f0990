#include "report/callers.h"

#include "base/error.h"
#include "report/choice.h"
#include "report/tally.h"

enum { NO_FRAME = -1 };

/* In both tallies, the key is a chosen frame and the subkey its neighbour. */
struct neighbours {
    struct sb_choice choice;
    struct sb_tally callers, callees;
};

static int add_call(struct sb_tally *calls, uint32_t chosen, uint32_t neighbour, uint32_t leaf,
                    int64_t weight)
{
    struct sb_tally_row *row = sb_tally_row(calls, chosen, neighbour);

    if (!row)
        return sb_fail_no_memory();
    sb_tally_add_once(row, leaf, weight);
    return 0;
}

static int add_stack(struct neighbours *neighbours, const struct sb_stack *stacks, uint32_t leaf)
{
    const struct sb_choice *choice = &neighbours->choice;
    const struct sb_frames *frames = &choice->frames;
    int64_t weight = choice->weight_of_stack[leaf], callee = NO_FRAME;
    int error = 0;

    for (uint32_t stack = leaf; !error && stack; stack = stacks[stack].caller) {
        const uint32_t *first = &frames->first[stacks[stack].location];

        for (uint32_t i = first[0]; !error && i < first[1]; i++) {
            uint32_t caller = frames->ids.items[i];

            if (callee != NO_FRAME && choice->is_chosen[callee])
                error = add_call(&neighbours->callers, (uint32_t)callee, caller, leaf, weight);
            if (!error && callee != NO_FRAME && choice->is_chosen[caller])
                error = add_call(&neighbours->callees, caller, (uint32_t)callee, leaf, weight);
            callee = caller;
        }
    }
    return error;
}

static void print_calls(const struct sb_printer *printer, const struct sb_frames *frames,
                        const struct sb_tally *calls, uint32_t chosen, const char *key,
                        const char *heading)
{
    size_t count = 0;

    sb_printer_open_list(printer, key);
    for (size_t i = 0; i < calls->rows.count; i++) {
        const struct sb_tally_row *row = &calls->rows.items[i];
        const struct sb_named_frame *frame = &frames->frames.items[row->subkey];

        if (row->key != chosen || count++ >= printer->rows)
            continue;
        if (printer->json) {
            sb_json_open_object(printer->json, NULL);
            sb_json_string(printer->json, "name", frame->name);
            sb_json_string(printer->json, "module", frame->module);
            sb_json_integer(printer->json, "total", row->total);
            sb_json_close_object(printer->json);
            continue;
        }
        if (count == 1)
            fprintf(printer->stream, "%*s%s\n", SB_WEIGHTS_COLUMNS, "", heading);
        fprintf(printer->stream, "%*s", SB_WEIGHT_COLUMNS + 1, "");
        sb_printer_weight(printer, row->total);
        fputs("    ", printer->stream);
        sb_print_frame_line(frame, SB_WEIGHTS_COLUMNS + 2, printer->stream);
    }
    sb_printer_note_rest(printer, count);
    sb_printer_close_list(printer);
}

static void print_function(const struct sb_printer *printer, const struct neighbours *neighbours,
                           uint32_t id)
{
    const struct sb_choice *choice = &neighbours->choice;
    const struct sb_named_frame *frame = &choice->frames.frames.items[id];

    if (printer->json) {
        sb_printer_open_function(printer, NULL, frame, choice->sums[id]);
    } else {
        fputc('\n', printer->stream);
        sb_print_weights_heading("Function", printer->stream);
        sb_printer_function_row(printer, frame, choice->sums[id]);
    }
    print_calls(printer, &choice->frames, &neighbours->callers, id, "callers", "is called by");
    print_calls(printer, &choice->frames, &neighbours->callees, id, "callees", "calls");
    if (printer->json)
        sb_json_close_object(printer->json);
}

int sb_callers_print(const struct sb_printer *printer, const char *name)
{
    struct neighbours neighbours = { 0 };
    const struct sb_choice *choice = &neighbours.choice;
    int error = sb_choice_init(&neighbours.choice, printer, name);

    for (size_t i = 0; !error && i < choice->stacks.count; i++)
        error = add_stack(&neighbours, printer->profile->stacks.items, choice->stacks.items[i]);
    if (!error) {
        sb_tally_sort(&neighbours.callers);
        sb_tally_sort(&neighbours.callees);
        sb_printer_open_list(printer, "calls");
        for (size_t i = 0; i < choice->chosen.count; i++)
            print_function(printer, &neighbours, choice->chosen.items[i]);
        sb_printer_close_list(printer);
        sb_choice_note_rest(choice, printer);
    }
    sb_choice_deinit(&neighbours.choice);
    sb_tally_deinit(&neighbours.callers);
    sb_tally_deinit(&neighbours.callees);
    return error;
}
