/* The page's tables of modules, functions, source files and frames. */
#ifndef SB_REPORT_FORMATS_HTML_FRAMES_H
#define SB_REPORT_FORMATS_HTML_FRAMES_H

#include "report/formats/html_stream.h"
#include "report/formats/output.h"
#include "report/frames.h"

/* The page's function 0 and frame 0 are the root, "all". After them come its functions, one for
 * each of frames->frames, and its frames, one for each of frames->ids. */
int sb_html_put_frames(struct sb_html_stream *stream, const struct sb_profile *profile,
                       const struct sb_frames *frames, const struct sb_output_options *options);

#endif
