/* What the tables for a terminal share. */
#ifndef SB_REPORT_TERMINAL_H
#define SB_REPORT_TERMINAL_H

#include "report/frames.h"

#include <stdio.h>

/* Returned by value, so that it can be used within a call to printf(). */
struct sb_weight_text {
    char text[32];
};

/* A weight in the profile's unit, such as "1.25 s", "3.50 MiB" or "1200". */
struct sb_weight_text sb_weight_text(const struct sb_profile *profile, int64_t weight);
struct sb_weight_text sb_time_text(int64_t time_ns);

/* 0 if `total` is. */
double sb_percent(int64_t part, int64_t total);

/* The sum of the weights of all samples. */
int64_t sb_total_weight(const struct sb_profile *profile);

enum { SB_WEIGHTS_COLUMNS = 37 };

/* Begins a row with a self and a total weight, and their shares of `all`. Returns its width so far,
 * which is SB_WEIGHTS_COLUMNS unless a number is very long. */
int sb_print_weights(const struct sb_profile *profile, int64_t self, int64_t total, int64_t all,
                     FILE *stream);
void sb_print_weights_heading(const char *last_column, FILE *stream);

/* Ends a row that has taken `used_columns` with a frame's name and module. On a terminal, a long
 * name is shortened to fit; otherwise it is printed whole. */
void sb_print_frame_line(const struct sb_named_frame *frame, size_t used_columns, FILE *stream);

/* The same without the newline. */
void sb_print_frame(const struct sb_named_frame *frame, size_t used_columns, FILE *stream);

/* Prints the profile's comments that begin with `prefix`. */
void sb_print_notes(const struct sb_profile *profile, const char *prefix, FILE *stream);

#endif
