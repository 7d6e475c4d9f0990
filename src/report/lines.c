#include "report/lines.h"

#include "base/error.h"
#include "base/text.h"
#include "report/choice.h"
#include "report/listing.h"
#include "report/tally.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

/* Cold lines are shown this near to a hot one. */
enum { CONTEXT_LINES = 4 };

/* A row's key is a frame and a file, its subkey a line, and its part that line's self weight. */
static uint32_t frame_of(const struct sb_tally_row *row)
{
    return (uint32_t)(row->key >> 32);
}

static uint32_t line_of(const struct sb_tally_row *row)
{
    return (uint32_t)row->subkey;
}

static int add_stack(const struct sb_profile *profile, const struct sb_choice *choice,
                     uint32_t leaf, struct sb_tally *lines)
{
    int64_t weight = choice->weight_of_stack[leaf];

    for (uint32_t stack = leaf; stack; stack = profile->stacks.items[stack].caller) {
        uint32_t id = profile->stacks.items[stack].location;
        const struct sb_location *location = &profile->locations.items[id];

        for (uint32_t i = 0; i < location->line_count; i++) {
            uint64_t frame = choice->frames.ids.items[choice->frames.first[id] + i];
            struct sb_tally_row *row;

            if (!choice->is_chosen[frame])
                continue;
            row = sb_tally_row(lines, frame << 32 | sb_frame_file(profile, location, i),
                               profile->lines.items[location->first_line + i].line);
            if (!row)
                return sb_fail_no_memory();
            row->part += stack == leaf && i == 0 ? weight : 0;
            sb_tally_add_once(row, leaf, weight);
        }
    }
    return 0;
}

/* The heaviest function first, and its lines in order. */
static int in_source_order(const void *first, const void *second, void *context)
{
    const struct sb_tally_row *a = first, *b = second;
    const struct sb_frame_sum *sums = context;

    if (sums[frame_of(a)].total != sums[frame_of(b)].total)
        return sums[frame_of(a)].total > sums[frame_of(b)].total ? -1 : 1;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->subkey > b->subkey) - (a->subkey < b->subkey);
}

static void print_source_line(const struct sb_source_file *source, uint32_t number, FILE *stream)
{
    const char *text = sb_source_line(source, number) ?: "";

    if (number)
        fprintf(stream, "%5" PRIu32 "%s", number, *text ? "  " : "");
    else
        fputs("    ?", stream);
    sb_print_source_text(text, stream);
    fputc('\n', stream);
}

static void print_cold_lines(const struct sb_source_file *source, uint32_t first, uint32_t end,
                             FILE *stream)
{
    for (uint32_t number = first; number < end && number <= source->lines.count; number++) {
        fprintf(stream, "%*s", SB_WEIGHTS_COLUMNS, "");
        print_source_line(source, number, stream);
    }
}

/* The lines that one function has in one file. */
struct hot_lines {
    const struct sb_named_frame *frame;
    const char *file;
    struct sb_source_file source;
    const struct sb_tally_row *rows;
    size_t count;
};

static void print_lines(const struct sb_printer *printer, const struct hot_lines *lines)
{
    const struct sb_source_file *source = &lines->source;
    const struct sb_tally_row *rows = lines->rows;
    FILE *stream = printer->stream;
    uint32_t next = 1; /* the first line that is not yet printed */

    fputc('\n', stream);
    sb_text_print(lines->frame->name, stream);
    fputs(" in ", stream);
    sb_text_print(*lines->file ? lines->file : "an unknown file", stream);
    fprintf(stream, "%s\n", *lines->file ? sb_source_state(source, printer->profile).warning : "");
    sb_print_weights_heading(" Line", stream);
    for (size_t i = 0; i < lines->count; i++) {
        uint32_t line = line_of(&rows[i]), first = line > CONTEXT_LINES ? line - CONTEXT_LINES : 1;
        uint32_t end = SB_MIN(line + CONTEXT_LINES + 1,
                              i + 1 < lines->count ? line_of(&rows[i + 1]) : UINT32_MAX);

        if (first > next && next > 1 && source->lines.count)
            fprintf(stream, "%*s  ...\n", SB_WEIGHTS_COLUMNS, "");
        print_cold_lines(source, SB_MAX(first, next), line, stream);
        sb_print_weights(printer->profile, rows[i].part, rows[i].total, printer->total, stream);
        print_source_line(source, line, stream);
        if (line) {
            print_cold_lines(source, line + 1, end, stream);
            next = end;
        }
    }
}

static void write_lines(const struct sb_printer *printer, const struct hot_lines *lines)
{
    struct sb_json *json = printer->json;

    sb_json_open_object(json, NULL);
    sb_json_string(json, "name", lines->frame->name);
    sb_json_string(json, "module", lines->frame->module);
    sb_json_string(json, "file", lines->file);
    sb_json_string(json, "source", sb_source_state(&lines->source, printer->profile).name);
    sb_json_open_array(json, "lines");
    for (const struct sb_tally_row *row = lines->rows; row < lines->rows + lines->count; row++) {
        sb_json_open_object(json, NULL);
        sb_json_integer(json, "line", line_of(row));
        sb_json_integer(json, "self", row->part);
        sb_json_integer(json, "total", row->total);
        sb_json_string_or_null(json, "text", sb_source_line(&lines->source, line_of(row)));
        sb_json_close_object(json);
    }
    sb_json_close_array(json);
    sb_json_close_object(json);
}

static int print_functions(const struct sb_printer *printer, const struct sb_choice *choice,
                           const struct sb_tally *tally)
{
    const struct sb_tally_row *row = tally->rows.items, *end = row + tally->rows.count;
    int error = 0;

    sb_printer_open_list(printer, "lines");
    while (error != -ENOMEM && row < end) {
        struct hot_lines lines = { .frame = &choice->frames.frames.items[frame_of(row)],
                                   .file = sb_profile_text(printer->profile, (uint32_t)row->key),
                                   .rows = row };

        for (; row < end && row->key == lines.rows->key; row++)
            lines.count++;
        error = sb_source_read(&lines.source, lines.file, printer->source_folder);
        (printer->json ? write_lines : print_lines)(printer, &lines);
        sb_source_deinit(&lines.source);
    }
    sb_printer_close_list(printer);
    sb_choice_note_rest(choice, printer);
    return error == -ENOMEM ? error : 0;
}

int sb_lines_print(const struct sb_printer *printer, const char *name)
{
    struct sb_tally lines = { 0 };
    struct sb_choice choice;
    bool has_numbers = false;
    int error = sb_choice_init(&choice, printer, name);

    for (size_t i = 0; !error && i < choice.stacks.count; i++)
        error = add_stack(printer->profile, &choice, choice.stacks.items[i], &lines);
    for (size_t i = 0; i < lines.rows.count; i++)
        has_numbers |= line_of(&lines.rows.items[i]) != 0;
    if (!error && !has_numbers)
        error = sb_fail(ENOENT,
                        "the profile has no line numbers for '%s': build it with -g, or add "
                        "them from a debug file with `stackbeat symbolize`",
                        name);
    if (!error && has_numbers) {
        qsort_r(lines.rows.items, lines.rows.count, sizeof *lines.rows.items, in_source_order,
                choice.sums);
        error = print_functions(printer, &choice, &lines);
    }
    sb_choice_deinit(&choice);
    sb_tally_deinit(&lines);
    return error;
}
