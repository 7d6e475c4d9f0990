/* Who calls a function, and what it calls. */
#ifndef SB_REPORT_CALLERS_H
#define SB_REPORT_CALLERS_H

#include "report/printer.h"

/* `name` and the failures are as for sb_choice_init(). */
int sb_callers_print(const struct sb_printer *printer, const char *name);

#endif
