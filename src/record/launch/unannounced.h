/* Finds descendants that no source samples, and hands them over. They come from launchers that exec
 * without libc, as every Go program does, or from another PID namespace, so the agent could not
 * announce them; or the agent in them could not start. */
#ifndef SB_RECORD_LAUNCH_UNANNOUNCED_H
#define SB_RECORD_LAUNCH_UNANNOUNCED_H

#include "record/attach/source.h"

int sb_unannounced_search_add(struct sb_recorder *recorder, struct sb_attach_source *outside);

#endif
