#include "report/breakdown.h"

#include "base/error.h"
#include "base/text.h"
#include "report/label_values.h"
#include "report/nearest.h"
#include "report/top.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define NO_VALUE "[none]"

/* What else a row says for the labels that tell where a sample came from. */
static const struct label_column {
    const char *name, *heading;
    const char *counted, *plural; /* the label whose values are counted, and what they are */
    const char *described_by;     /* the label that is shown beside a number */
} label_columns[] = {
    { SB_LABEL_PROCESS, "Process", SB_LABEL_PID, "processes", NULL },
    { "command", "Command", SB_LABEL_PID, "processes", NULL },
    { SB_LABEL_THREAD, "Thread", SB_LABEL_TID, "threads", NULL },
    { SB_LABEL_PID, "Process", NULL, NULL, SB_LABEL_PROCESS },
    { SB_LABEL_TID, "Thread", NULL, NULL, SB_LABEL_THREAD },
};

static struct label_column column_for(const char *name)
{
    for (size_t i = 0; i < SB_COUNT_OF(label_columns); i++)
        if (!strcmp(name, label_columns[i].name))
            return label_columns[i];
    return (struct label_column){ .name = name, .heading = name };
}

static const char *description_of(const struct sb_profile *profile,
                                  const struct label_column *column, uint32_t set)
{
    const struct sb_label *label =
        column->described_by ? sb_profile_find_label(profile, set, column->described_by) : NULL;

    return label ? sb_profile_text(profile, label->text) : NULL;
}

static bool has_runnable_time(const struct sb_profile *profile)
{
    return sb_profile_find_string(profile, SB_STATE_RUNNABLE) != 0;
}

static void write_value(const struct sb_printer *printer, const struct label_column *column,
                        const struct sb_tally_row *row, bool with_blocked)
{
    const struct sb_label *label = sb_profile_find_label(printer->profile, row->note, column->name);
    const char *description = description_of(printer->profile, column, row->note);
    struct sb_json *json = printer->json;

    sb_json_open_object(json, NULL);
    if (!label)
        sb_json_null(json, "value");
    else if (label->text)
        sb_json_string(json, "value", sb_profile_text(printer->profile, label->text));
    else
        sb_json_integer(json, "value", label->number);
    sb_json_integer(json, "total", row->total);
    if (with_blocked)
        sb_json_integer(json, "blocked", row->part);
    if (row->other_part)
        sb_json_integer(json, "runnable", row->other_part);
    if (column->counted)
        sb_json_integer(json, column->plural, row->members);
    if (description)
        sb_json_string(json, "name", description);
    sb_json_close_object(json);
}

/* A value is never cut to fit: the end of a command line is what tells it from the others. */
static void print_value(const struct sb_printer *printer, const struct label_column *column,
                        const struct sb_tally_row *row, bool with_blocked)
{
    const struct sb_label *label = sb_profile_find_label(printer->profile, row->note, column->name);
    const char *description = description_of(printer->profile, column, row->note);
    FILE *stream = printer->stream;
    char buffer[24];

    sb_printer_weight(printer, row->total);
    if (with_blocked)
        fprintf(stream, " %10s",
                sb_weight_text(printer->profile, row->total - row->part - row->other_part).text);
    if (with_blocked && has_runnable_time(printer->profile))
        fprintf(stream, " %10s", sb_weight_text(printer->profile, row->other_part).text);
    if (with_blocked)
        fprintf(stream, " %10s", sb_weight_text(printer->profile, row->part).text);
    fputs("  ", stream);
    sb_text_print(label ? sb_label_spell(printer->profile, label, buffer) : NO_VALUE, stream);
    if (description) {
        fputc(' ', stream);
        sb_text_print(description, stream);
    }
    if (row->members > 1)
        fprintf(stream, "  (%" PRIu32 " %s)", row->members, column->plural);
    fputc('\n', stream);
}

static int fail_unknown(const struct sb_profile *profile, const char *name)
{
    struct sb_nearest nearest = { .wanted = name };

    sb_nearest_offer(&nearest, "module");
    sb_nearest_offer(&nearest, "file");
    if (*nearest.best && nearest.edits <= 1)
        return sb_fail(ENOENT, "--by takes module, file or a label, not '%.80s'%s", name,
                       nearest.hint);
    return sb_fail(ENOENT, "--by takes module, file or a label%s",
                   sb_label_hint(profile, name, "").text);
}

static int print_by_label(const struct sb_printer *printer, const char *key, const char *name)
{
    const struct label_column column = column_for(name);
    bool with_blocked = sb_label_is_used(printer->profile, SB_LABEL_STATE);
    struct sb_tally values = { 0 };
    int error = sb_label_is_used(printer->profile, name)
                    ? sb_label_values(printer->profile, name, column.counted, &values)
                    : fail_unknown(printer->profile, name);

    if (!error && !printer->json) {
        fprintf(printer->stream, "%*s%s  ", SB_WEIGHT_COLUMNS, "Total",
                !with_blocked                         ? ""
                : has_runnable_time(printer->profile) ? "    Running   Runnable    Blocked"
                                                      : "    Running    Blocked");
        sb_text_print(column.heading, printer->stream);
        fputc('\n', printer->stream);
    }
    if (!error) {
        sb_printer_open_list(printer, key);
        for (size_t i = 0; i < values.rows.count && i < printer->rows; i++)
            (printer->json ? write_value : print_value)(printer, &column, &values.rows.items[i],
                                                        with_blocked);
        sb_printer_close_list(printer);
        sb_printer_note_rest(printer, values.rows.count);
    }
    sb_tally_deinit(&values);
    return error;
}

static int print_by_place(const struct sb_printer *printer, const char *key,
                          enum sb_frame_identity identity, const char *heading)
{
    const struct sb_profile *profile = printer->profile;
    struct sb_frame_sum *sums = NULL;
    struct sb_frames places;
    int error = sb_frames_init(&places, profile, identity)
                    ?: sb_frames_sum(&places, profile, profile->weight_type, &sums)
                    ?: sb_top_table_print(printer, &places, sums, key, heading);

    free(sums);
    sb_frames_deinit(&places);
    return error;
}

int sb_breakdown_print(const struct sb_printer *printer, const char *by)
{
    size_t prefix_length = strncmp(by, "label:", strlen("label:")) ? 0 : strlen("label:");

    if (!strcmp(by, "module"))
        return print_by_place(printer, by, SB_SAME_MODULE, "Module");
    if (!strcmp(by, "file"))
        return print_by_place(printer, by, SB_SAME_FILE, "File");
    return print_by_label(printer, by, by + prefix_length);
}
