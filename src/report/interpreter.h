/* The C frames of the Python interpreter itself, which views fold away unless asked not to. */
#ifndef SB_REPORT_INTERPRETER_H
#define SB_REPORT_INTERPRETER_H

#include "report/frames.h"

/* Sets `is_interpreter`. Without Python frames in the profile, no frame has it. */
int sb_frames_mark_interpreter(struct sb_frames *frames, const struct sb_profile *profile);

/* Makes a copy without those frames, or sets *out to NULL if the profile has no Python frames. */
int sb_fold_interpreter(const struct sb_profile *profile, struct sb_profile **out);

#endif
