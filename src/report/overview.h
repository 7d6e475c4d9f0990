/* The tables of the summary: who waits, the hottest functions, the split by process and the hot
 * path. Those that would say nothing are left out. */
#ifndef SB_REPORT_OVERVIEW_H
#define SB_REPORT_OVERVIEW_H

#include "report/printer.h"

enum { SB_OVERVIEW_ROWS = 8 };

int sb_overview_print(const struct sb_printer *printer);

#endif
