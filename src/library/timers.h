/* Finds the threads of a profile, and gives a timer to each that did not get one at its birth.
 * Context: the sampling thread. */
#ifndef SB_LIBRARY_TIMERS_H
#define SB_LIBRARY_TIMERS_H
#include "engine/recording.h"
#include "engine/roster.h"

struct stackbeat_profiler;

struct sb_timers {
    struct sb_task task;
    struct stackbeat_profiler *profiler;
    struct sb_thread_choice choice;
    struct sb_roster roster;
    uint64_t cpu_ns; /* that its threads have used since they joined, as last read */
    uint64_t calm_since_ns, samples_at_check;
    bool has_checked;
    bool awaits_first_run; /* of a thread, which can get no timer until then */
};

int sb_timers_add(struct sb_timers *timers, struct sb_recording *recording,
                  struct stackbeat_profiler *profiler);

/* Has threads that the owner has added join at once. */
void sb_timers_follow_owner(struct sb_timers *timers);

/* Reads every thread's clock. */
uint64_t sb_timers_cpu_ns(struct sb_timers *timers);

/* Whether the profile is of one thread, which has ended. */
bool sb_timers_lost_their_thread(const struct sb_timers *timers);

#endif
