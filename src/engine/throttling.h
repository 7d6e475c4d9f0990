/* Whether a cgroup's CPU limit has kept the sampled processes from running. A zeroed one is empty.
 */
#ifndef SB_ENGINE_THROTTLING_H
#define SB_ENGINE_THROTTLING_H

#include "model/profile.h"

struct sb_throttling {
    SB_ARRAY(struct sb_limited_group) groups;
};

void sb_throttling_deinit(struct sb_throttling *throttling);

/* Reads the limited cgroups that hold the process; `pid` is as for base/procfs.h. */
void sb_throttling_look(struct sb_throttling *throttling, int pid);

/* Gives the profile a comment for each that has throttled for a fair part of it, and starts over.
 */
int sb_throttling_note(struct sb_throttling *throttling, struct sb_profile *profile,
                       uint64_t duration_ns);

#endif
