/* A function's source, with the weight of each line. */
#ifndef SB_REPORT_LINES_H
#define SB_REPORT_LINES_H

#include "report/printer.h"

/* `name` is for sb_choice_init().
 * Failure: -ENOENT if there is no such function, or it has no line numbers. */
int sb_lines_print(const struct sb_printer *printer, const char *name);

#endif
