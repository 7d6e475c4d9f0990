/* The threads of a process, kept in step with /proc. */
#ifndef SB_ENGINE_ROSTER_H
#define SB_ENGINE_ROSTER_H

#include "base/procfs.h"
#include "capture/blocked.h"

/* An item is the user's own struct, whose first member is a struct sb_blocked_thread. */
typedef SB_ARRAY(struct sb_blocked_thread *) sb_roster_items;

/* Takes the place of /proc, where only some of the threads are wanted. */
struct sb_thread_choice {
    void *context;
    int (*count)(void *context);
    int (*list)(void *context, sb_id_list *out); /* in ascending order */
    bool joins_late; /* a thread counts from when it is first listed, not from its birth */
};

struct sb_roster {
    int pid;                               /* 0 for this process */
    const struct sb_thread_choice *choice; /* NULL for all threads */
    bool looks_for_ends;                   /* in this process, if its user does not */
    size_t next_checked;
    sb_roster_items threads;  /* by ascending tid */
    uint64_t checked_ns;      /* when no thread was last known to be missing */
    uint64_t next_listing_ns; /* set it to 0 on finding that a thread has ended */
};

struct sb_roster_callbacks {
    /* Returns a new item, or NULL to be asked again later. */
    struct sb_blocked_thread *(*admit)(void *context, uint32_t tid);
    /* Takes back the item of a thread that has ended. */
    void (*dismiss)(void *context, struct sb_blocked_thread *thread);
};

/* Usually costs one system call. Once the process is gone, the roster is empty.
 * Returns whether it listed the threads. */
bool sb_roster_update(struct sb_roster *roster, const struct sb_roster_callbacks *callbacks,
                      void *context, uint64_t now_ns);

/* Dismisses every thread and frees the list. */
void sb_roster_clear(struct sb_roster *roster, const struct sb_roster_callbacks *callbacks,
                     void *context);

struct sb_blocked_thread *sb_roster_find(const struct sb_roster *roster, uint32_t tid);

#endif
