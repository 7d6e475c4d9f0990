/* A line on the terminal that shows the recording's progress. */
#ifndef SB_RECORD_STATUS_LINE_H
#define SB_RECORD_STATUS_LINE_H

#include "record/recording.h"

/* Does nothing unless stderr is a terminal. The line is erased when the source is removed. */
int sb_status_line_add(struct sb_recording *recording);

#endif
