/* A line on the terminal that shows the recording's progress. */
#ifndef SB_RECORD_STATUS_LINE_H
#define SB_RECORD_STATUS_LINE_H

#include "engine/recording.h"

/* Does nothing unless stderr is a terminal. The line is erased when the task is removed. */
int sb_status_line_add(struct sb_recording *recording);

#endif
