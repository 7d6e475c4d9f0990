/* The processes that were running before `record --pid` joined them. The kernel counts their whole
 * lives, and forgets one's time unless its parent takes that over. */
#ifndef SB_RECORD_ATTACH_TREE_H
#define SB_RECORD_ATTACH_TREE_H

#include "record/recorder.h"

struct sb_tree_member {
    int pid, parent_pid;
    bool is_named; /* by the user */

    /* Private. */
    uint64_t cpu_ns, children_cpu_ns; /* as last read; the first includes the second */
    uint64_t sampled_ns;              /* its process's, at the last reading */
    bool has_ended, is_gone, is_taken_over;
};

typedef SB_ARRAY(struct sb_tree_member) sb_tree_members;

struct sb_tree_member *sb_tree_find(const sb_tree_members *members, int pid);

/* Keeps their time so far out of the recording, and ends that when the named ones have ended. Takes
 * over the members, in which parents come before their children. */
int sb_tree_watch(struct sb_recorder *recorder, sb_tree_members members);

#endif
