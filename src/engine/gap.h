/* Why time has no sample. Each cause is a frame under [unsampled]. */
#ifndef SB_ENGINE_GAP_H
#define SB_ENGINE_GAP_H

#include "capture/protocol.h"

enum sb_gap {
    SB_GAP_ENDS, /* what is left once every process has been accounted for */
    SB_GAP_START_UP,
    SB_GAP_NO_SIGNAL,
    SB_GAP_IN_STEP,
    SB_GAP_LOST,
    SB_GAP_SYSTEM_TIME,
    SB_GAP_PTRACE,
    SB_GAP_BRIEF_THREADS,
    SB_GAP_PROFILER,
    SB_GAP_BRIEF_WAITS,
    SB_GAP_UNREADABLE,
    SB_GAP_WAITER_UNSEEN,
    SB_GAP_HOLDER_UNSEEN,
    SB_GAP_STILL_HELD,
    SB_GAP_OBSTACLES, /* plus an sb_obstacle, for a process that nothing could sample */
    SB_GAP_COUNT = SB_GAP_OBSTACLES + SB_OBSTACLE_UNKNOWN + 1,
};

struct sb_gap_cause {
    const char *frame_name;
    const char *cure; /* a clause without a capital or a full stop */
};

struct sb_gap_cause sb_gap_cause(enum sb_gap gap);

#endif
