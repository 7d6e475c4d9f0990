/* A profile's weight by process, thread, module, source file or any label. */
#ifndef SB_REPORT_BREAKDOWN_H
#define SB_REPORT_BREAKDOWN_H

#include "report/printer.h"

/* `by` is "module", "file" or the name of a label, which may have the prefix "label:". In JSON the
 * table is a member of that name. Failure: -ENOENT, saying what there is, for an unknown label. */
int sb_breakdown_print(const struct sb_printer *printer, const char *by);

#endif
