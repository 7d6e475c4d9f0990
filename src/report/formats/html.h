/* The report page: one file that holds the viewer of web/ and the profile. */
#ifndef SB_REPORT_FORMATS_HTML_H
#define SB_REPORT_FORMATS_HTML_H

#include "report/formats/output.h"

/* A profile with this comment is the last minutes of a recording that goes on. */
#define SB_COMMENT_LIVE "The last minutes of a recording that is still running."

/* Any stream will do; open_memstream() gives the page in memory. Safe to call from several threads,
 * each with its own stream.
 * Failure: -EINVAL for negative weights, -EFBIG for more than a browser can read, or -ENOMEM. */
sb_writer sb_html_write;

#endif
