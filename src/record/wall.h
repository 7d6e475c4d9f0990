/* Wall mode: adds to the CPU sources' samples the time that threads spend off the CPU. */
#ifndef SB_RECORD_WALL_H
#define SB_RECORD_WALL_H

#include "record/recording.h"

/* Fails, with the reason, if this kernel does not show what blocked threads are doing. */
int sb_wall_check_kernel(void);

/* Covers every process of the recording. Threads of the processes that it already has are counted
 * from now on, and all others from their birth. */
int sb_wall_source_add(struct sb_recording *recording);

#endif
