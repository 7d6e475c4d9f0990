/* The bulk of the page's profile: the labels, the tree of stacks, the types and the samples. */
#ifndef SB_REPORT_FORMATS_HTML_SAMPLES_H
#define SB_REPORT_FORMATS_HTML_SAMPLES_H

#include "report/formats/html_stream.h"
#include "report/frames.h"

/* Refers to frames as sb_html_put_frames() numbers them. */
int sb_html_put_samples(struct sb_html_stream *stream, const struct sb_profile *profile,
                        const struct sb_frames *frames);

#endif
