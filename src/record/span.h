/* --delay and --duration: the part of a run that is recorded. */
#ifndef SB_RECORD_SPAN_H
#define SB_RECORD_SPAN_H

#include "record/recorder.h"

/* Pauses the recording until `delay_ns` from now, and has its first window begin then. */
int sb_span_delay(struct sb_recorder *recorder, uint64_t delay_ns);

/* Ends the recording at `end_ns`. */
int sb_span_limit(struct sb_recorder *recorder, uint64_t end_ns);

#endif
