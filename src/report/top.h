/* The heading of a profile, and its hottest functions. */
#ifndef SB_REPORT_TOP_H
#define SB_REPORT_TOP_H

#include "report/printer.h"

/* The hottest functions, each with its self and total weight. */
int sb_top_functions_print(const struct sb_printer *printer);

/* The same for any `sums`, which are by frame, under any heading. */
int sb_top_table_print(const struct sb_printer *printer, const struct sb_frames *frames,
                       const struct sb_frame_sum *sums, const char *key, const char *heading);

/* Prints one line: the total, samples, clock, real rate, complete stacks and lost samples. */
int sb_health_print(const struct sb_profile *profile, FILE *stream);

/* The same figures as an object. */
int sb_health_json(struct sb_json *json, const char *key, const struct sb_profile *profile);

#endif
