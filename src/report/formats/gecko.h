#ifndef SB_REPORT_FORMATS_GECKO_H
#define SB_REPORT_FORMATS_GECKO_H

#include "report/formats/output.h"

/* Gecko JSON of version 24, the one layout that both the Firefox Profiler and Perfetto import. */
sb_writer sb_gecko_write;

#endif
