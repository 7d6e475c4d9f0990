/* The call tree as a table. */
#ifndef SB_REPORT_TREE_H
#define SB_REPORT_TREE_H

#include "report/call_tree.h"
#include "report/printer.h"

/* Leaves out the calls that have less than `min_percent` of the total. */
int sb_tree_print(const struct sb_printer *printer, double min_percent);

/* The same for any tree whose siblings come heaviest first. */
int sb_tree_print_nodes(const struct sb_printer *printer, const struct sb_call_tree *tree,
                        double min_percent, const char *key, const char *heading);

#endif
