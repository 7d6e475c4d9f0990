/* The instructions of the page's hottest functions. */
#ifndef SB_REPORT_FORMATS_HTML_ASSEMBLY_H
#define SB_REPORT_FORMATS_HTML_ASSEMBLY_H

#include "report/formats/html_stream.h"
#include "report/formats/output.h"
#include "report/frames.h"

/* Writes none unless the options ask for source. A function whose binary is missing or has changed
 * gets the reason in their place. Refers to frames as sb_html_put_frames() numbers them. */
int sb_html_put_assembly(struct sb_html_stream *stream, const struct sb_profile *profile,
                         const struct sb_frames *frames, const struct sb_output_options *options);

#endif
