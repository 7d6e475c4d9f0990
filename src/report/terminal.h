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

/* Ends a row that has taken `used_columns` with a frame's name and module. On a terminal, a long
 * name is shortened to fit; otherwise it is printed whole. */
void sb_print_frame_line(const struct sb_named_frame *frame, size_t used_columns, FILE *stream);

#endif
