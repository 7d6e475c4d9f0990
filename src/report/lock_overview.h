/* The hottest locks, each with its holders beside its waiters, and the waits that never ended. */
#ifndef SB_REPORT_LOCK_OVERVIEW_H
#define SB_REPORT_LOCK_OVERVIEW_H

#include "report/printer.h"

/* Prints nothing unless the profile has the sample types of locks. The printer's `rows` is not
 * used, nor its weight. */
int sb_lock_overview_print(const struct sb_printer *printer);

#endif
