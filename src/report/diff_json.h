/* A comparison for scripts. docs/json.md describes the members. */
#ifndef SB_REPORT_DIFF_JSON_H
#define SB_REPORT_DIFF_JSON_H

#include "report/diff_gate.h"
#include "report/diff_table.h"

/* `gate` is NULL if there is no threshold. */
int sb_diff_write_json(const struct sb_diff *diff, const struct sb_runs runs[SB_SIDES],
                       const struct sb_gate *gate, const sb_diff_table *table, FILE *stream);

#endif
