/* Finds descendants that no source samples, and hands them over. They come from launchers that exec
 * without libc, as every Go program does, or from another PID namespace, so the agent could not
 * announce them. */
#ifndef SB_RECORD_LAUNCH_STRAYS_H
#define SB_RECORD_LAUNCH_STRAYS_H

#include "record/recording.h"

int sb_strays_source_add(struct sb_recording *recording);

#endif
