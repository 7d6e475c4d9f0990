/* A flame graph as a picture with no script. */
#ifndef SB_REPORT_FORMATS_SVG_H
#define SB_REPORT_FORMATS_SVG_H

#include "report/formats/output.h"

/* Failure: -EINVAL for negative weights, or -ENOMEM. */
sb_writer sb_svg_write;

#endif
