#include "report/printer.h"

void sb_printer_open_list(const struct sb_printer *printer, const char *key)
{
    if (printer->json)
        sb_json_open_array(printer->json, key);
}

void sb_printer_close_list(const struct sb_printer *printer)
{
    if (printer->json)
        sb_json_close_array(printer->json);
}

void sb_printer_open_function(const struct sb_printer *printer, const char *key,
                              const struct sb_named_frame *frame, struct sb_frame_sum sum)
{
    sb_json_open_object(printer->json, key);
    sb_json_string(printer->json, "name", frame->name);
    sb_json_string(printer->json, "module", frame->module);
    sb_json_integer(printer->json, "self", sum.self);
    sb_json_integer(printer->json, "total", sum.total);
}

void sb_printer_function_row(const struct sb_printer *printer, const struct sb_named_frame *frame,
                             struct sb_frame_sum sum)
{
    if (printer->json) {
        sb_printer_open_function(printer, NULL, frame, sum);
        sb_json_close_object(printer->json);
    } else {
        int used = sb_print_weights(printer->profile, sum.self, sum.total, printer->total,
                                    printer->stream);

        sb_print_frame_line(frame, (size_t)SB_MAX(used, 0), printer->stream);
    }
}

size_t sb_printer_weight(const struct sb_printer *printer, int64_t weight)
{
    int used =
        fprintf(printer->stream, "%10s %5.1f%%", sb_weight_text(printer->profile, weight).text,
                sb_percent(weight, printer->total));

    return (size_t)SB_MAX(used, 0);
}

void sb_printer_note_rest(const struct sb_printer *printer, size_t count)
{
    if (!printer->json && count > printer->rows)
        fprintf(printer->stream, "%*s  and %zu more\n", SB_WEIGHT_COLUMNS, "",
                count - printer->rows);
}
