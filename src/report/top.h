/* The hottest functions, as a table for a terminal. */
#ifndef SB_REPORT_TOP_H
#define SB_REPORT_TOP_H

#include "model/profile.h"

#include <stdio.h>

enum sb_top_order { SB_TOP_BY_SELF, SB_TOP_BY_TOTAL };

/* Prints a heading and at most `rows` functions, each with its self and total weight. On a
 * terminal, long names are cut to its width. */
int sb_top_print(const struct sb_profile *profile, enum sb_top_order order, size_t rows,
                 FILE *stream);

/* Prints one line: the total, samples, clock, real rate, complete stacks and lost samples. */
int sb_health_print(const struct sb_profile *profile, FILE *stream);

#endif
