/* A function's instructions as a table. */
#ifndef SB_REPORT_ASSEMBLY_VIEW_H
#define SB_REPORT_ASSEMBLY_VIEW_H

#include "report/assembly/assembly.h"
#include "report/printer.h"

/* `name` is for sb_choice_init(). For an inlined function, prints those that it is inlined into.
 * Unless the printer's rows are unlimited, a long function loses its cold stretches.
 * Failure: as for sb_choice_init() and sb_disassemble(). */
int sb_assembly_print(const struct sb_printer *printer, const char *name,
                      const struct sb_symbolizer_options *options);

#endif
