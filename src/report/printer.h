/* Where the views of a profile go: to a terminal as tables, or into one JSON object. */
#ifndef SB_REPORT_PRINTER_H
#define SB_REPORT_PRINTER_H

#include "report/json.h"
#include "report/terminal.h"

enum sb_top_order { SB_TOP_BY_SELF, SB_TOP_BY_TOTAL };

struct sb_printer {
    const struct sb_profile *profile;
    int64_t total; /* what percentages are shares of */
    FILE *stream;
    struct sb_json *json; /* NULL for text */
    enum sb_top_order order;
    size_t rows;               /* the most that a table may have */
    const char *source_folder; /* for sb_source_read() */
};

static inline struct sb_printer sb_text_printer(const struct sb_profile *profile, size_t rows,
                                                FILE *stream)
{
    return (struct sb_printer){ profile, sb_total_weight(profile), stream, .rows = rows };
}

/* A list is a JSON array. As text it has nothing around it. */
void sb_printer_open_list(const struct sb_printer *printer, const char *key);
void sb_printer_close_list(const struct sb_printer *printer);

/* Opens a JSON object, and writes the members that every row about a function has. */
void sb_printer_open_function(const struct sb_printer *printer, const char *key,
                              const struct sb_named_frame *frame, struct sb_frame_sum sum);

/* A whole row of self and total weight, and name. */
void sb_printer_function_row(const struct sb_printer *printer, const struct sb_named_frame *frame,
                             struct sb_frame_sum sum);

/* Begins a row of text with one weight and its share, in SB_WEIGHT_COLUMNS unless the number is
 * very long. Returns its width. */
size_t sb_printer_weight(const struct sb_printer *printer, int64_t weight);

enum { SB_WEIGHT_COLUMNS = 17 };

/* In text, says how many of `count` rows did not fit, if any. */
void sb_printer_note_rest(const struct sb_printer *printer, size_t count);

#endif
