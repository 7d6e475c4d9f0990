/* The rows of a comparison in the order in which they are shown, as text or as JSON. */
#ifndef SB_REPORT_DIFF_TABLE_H
#define SB_REPORT_DIFF_TABLE_H

#include "report/diff.h"

typedef SB_ARRAY(const struct sb_diff_row *) sb_diff_table;

/* At most `rows` functions: real changes first, the largest first. Release table->items with
 * free(), even after a failure. */
int sb_diff_table_init(sb_diff_table *table, const struct sb_diff *diff, enum sb_top_order order,
                       size_t rows);

/* "grew", "shrank" or "noise". */
const char *sb_change_verdict(const struct sb_change *change);

/* The nearest weight that a profile can hold. */
int64_t sb_diff_round(double weight);

#endif
