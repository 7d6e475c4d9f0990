/* Who waits: blocked time by the program's own function, and the system's that it called. */
#ifndef SB_REPORT_WAITS_H
#define SB_REPORT_WAITS_H

#include "report/printer.h"

/* `is_blocked` is by label set. */
int sb_waits_print(const struct sb_printer *printer, const struct sb_frames *frames,
                   const bool *is_blocked);

#endif
