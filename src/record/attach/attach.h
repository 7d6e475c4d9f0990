/* `record --pid`: joins a running process, and ends the recording when it ends. */
#ifndef SB_RECORD_ATTACH_ATTACH_H
#define SB_RECORD_ATTACH_ATTACH_H

#include "record/attach/source.h"

/* A `duration_ns` of 0 sets no limit. */
int sb_attach(struct sb_recorder *recorder, struct sb_attach_source *outside, int pid,
              uint64_t duration_ns);

#endif
