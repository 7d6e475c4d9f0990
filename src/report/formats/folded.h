#ifndef SB_REPORT_FORMATS_FOLDED_H
#define SB_REPORT_FORMATS_FOLDED_H

#include "report/formats/output.h"

/* One line for each stack: its frames from the root, joined by ';', a space and its weight. Time
 * is counted in sampling periods. */
sb_writer sb_folded_write;

#endif
