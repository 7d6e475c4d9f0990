/* The recorder's descendants: which of them are the program's, and how much CPU time they use. */
#ifndef SB_RECORD_FAMILY_H
#define SB_RECORD_FAMILY_H
#include "engine/recording.h"

/* A zeroed one is empty. */
struct sb_family {
    int command_pid;         /* 0 under --pid */
    SB_ARRAY(int) helpers;   /* the recorder's own children, whose time is not the program's */
    uint64_t ended_cpu_ns;   /* of processes whose time no parent in the recording has taken over */
    uint64_t earlier_cpu_ns; /* used before the recording, by the processes that it joined */
};

/* Remembers processes that are known to be no descendants. A zeroed one is empty. */
struct sb_strangers {
    int pids[1024];
};

static inline int *sb_stranger_slot(struct sb_strangers *strangers, int pid)
{
    return &strangers->pids[(size_t)pid % SB_COUNT_OF(strangers->pids)];
}

void sb_family_deinit(struct sb_family *family);

int sb_family_add_helper(struct sb_family *family, int child);
bool sb_family_lists_helper(const struct sb_family *family, int child);

/* Requires: the child has not been reaped. */
bool sb_family_has_helper(const struct sb_family *family, int child);

/* Whether the process descends from the recorder, and from none of its helpers. `strangers` may be
 * NULL. */
bool sb_family_includes(const struct sb_family *family, int pid, struct sb_strangers *strangers);

void sb_family_count_ended(struct sb_family *family, uint64_t cpu_ns);
void sb_family_count_earlier(struct sb_family *family, uint64_t cpu_ns);

/* The kernel's account of the whole recording. */
uint64_t sb_family_cpu_ns(const struct sb_family *family, const struct sb_recording *recording);

#endif
