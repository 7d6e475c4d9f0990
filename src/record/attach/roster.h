/* The threads of another process, kept in step with /proc. */
#ifndef SB_RECORD_ATTACH_ROSTER_H
#define SB_RECORD_ATTACH_ROSTER_H

#include "base/procfs.h"
#include "capture/blocked.h"

/* An item is the user's own struct, whose first member is a struct sb_blocked_thread. */
typedef SB_ARRAY(struct sb_blocked_thread *) sb_roster_items;

struct sb_roster {
    int pid;
    sb_roster_items threads;  /* by ascending tid */
    uint64_t checked_ns;      /* when no thread was last known to be missing */
    uint64_t next_listing_ns; /* set it to 0 on finding that a thread has ended */
};

struct sb_roster_keeper {
    /* Returns a new item, or NULL to be asked again later. */
    struct sb_blocked_thread *(*admit)(void *context, uint32_t tid);
    /* Takes back the item of a thread that has ended. */
    void (*dismiss)(void *context, struct sb_blocked_thread *thread);
};

/* Usually costs one system call. Once the process is gone, the roster is empty. */
void sb_roster_update(struct sb_roster *roster, const struct sb_roster_keeper *keeper,
                      void *context, uint64_t now_ns);

/* Dismisses every thread and frees the list. */
void sb_roster_clear(struct sb_roster *roster, const struct sb_roster_keeper *keeper,
                     void *context);

struct sb_blocked_thread *sb_roster_find(const struct sb_roster *roster, uint32_t tid);

#endif
