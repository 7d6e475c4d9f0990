#ifndef SB_REPORT_FORMATS_SPEEDSCOPE_H
#define SB_REPORT_FORMATS_SPEEDSCOPE_H

#include "report/formats/output.h"

/* speedscope's own format: one sampled profile for each thread, the heaviest first. */
sb_writer sb_speedscope_write;

#endif
