/* Wall mode: adds to the CPU sources' samples the time that threads spend off the CPU. */
#ifndef SB_ENGINE_WALL_H
#define SB_ENGINE_WALL_H
#include "capture/hooks.h"
#include "engine/recording.h"
#include "engine/roster.h"

struct sb_wall;

/* All of it is optional. */
struct sb_wall_options {
    /* For a recording of this process. Both must outlive it. */
    const struct sb_thread_choice *choice;
    const struct sb_hooks *hooks;

    uint64_t start_ns;  /* the threads that are there at first count from then, instead of now */
    bool is_driven;     /* rounds come only from sb_wall_round() */
    bool whole_periods; /* each sample weighs a whole number of periods */
};

/* Fails, with the reason, if this kernel does not show what blocked threads are doing. */
int sb_wall_check_kernel(void);

/* Covers every process of the recording, which owns the source. Threads of the processes that it
 * already has are counted from the start, and all others from their birth. `out` may be NULL. */
int sb_wall_add(struct sb_recording *recording, const struct sb_wall_options *options,
                struct sb_wall **out);

/* Looks at the threads. With `whole_periods`, their samples may now reach up to `until_ns`. */
int sb_wall_round(struct sb_wall *wall, uint64_t until_ns);

/* No time after this is counted. */
void sb_wall_set_end(struct sb_wall *wall, uint64_t end_ns);

#endif
