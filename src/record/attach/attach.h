/* `record --pid`: joins a running process, and ends the recording when it ends. */
#ifndef SB_RECORD_ATTACH_ATTACH_H
#define SB_RECORD_ATTACH_ATTACH_H

#include "record/recording.h"

/* Requires: sb_attach_source_add(). A `duration_ns` of 0 sets no limit. */
int sb_attach(struct sb_recording *recording, int pid, uint64_t duration_ns);

#endif
