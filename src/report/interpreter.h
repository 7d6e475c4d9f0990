/* The C frames of the Python interpreter itself, which views fold away unless asked not to. */
#ifndef SB_REPORT_INTERPRETER_H
#define SB_REPORT_INTERPRETER_H

#include "report/frames.h"

bool sb_profile_has_python(const struct sb_profile *profile);

/* Sets `is_interpreter`. Without Python frames in the profile, no frame has it. */
int sb_frames_mark_interpreter(struct sb_frames *frames, const struct sb_profile *profile);

#endif
