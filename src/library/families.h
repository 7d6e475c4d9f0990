/* Each family of events is sampled by a profiler of no threads, whose ring takes the events of them
 * all. It outlasts the profiles that come and go meanwhile, and gives each its part. */
#ifndef SB_LIBRARY_FAMILIES_H
#define SB_LIBRARY_FAMILIES_H

#include "capture/event_outlet.h"
#include "engine/sample.h"
#include "labels/item.h"

#include <stackbeat/profiler.h>

struct sb_collection;

struct sb_family_hooks {
    enum sb_event_family id;
    const char *name; /* as in "stackbeat_NAME_start" */
    struct stackbeat_builder (*builder)(void);
    /* Sets the ring up, and connects the wrappers. Returns false if memory is short. */
    bool (*connect)(struct sb_event_settings *settings, uint64_t interval,
                    const struct sb_event_outlet *outlet, uint32_t image);
    /* Its own collection has begun; this may be NULL. Context: the sampling thread. */
    void (*begin)(struct sb_collection *own);
    /* A profile of all threads begins or ends. Context: the sampling thread. */
    void (*catch_up)(struct sb_collection *own, bool is_last);
    /* Takes an item for a period, or returns false for lack of room. It may be NULL. Context: any
     * thread. */
    bool (*send_item)(const struct sb_item_request *request);
    /* Context: delivery. The last two may be NULL. */
    int (*add_sample)(const struct sb_walked_sample *sample);
    int (*add_release)(void *unused, const struct sb_process *process, uint64_t time_ns,
                       const struct sb_release *release);
    int (*add_item)(void *unused, uint32_t pid, const struct sb_item_request *request);
};

/* ---- families.c ---- */

int sb_family_start(const struct sb_family_hooks *family, uint64_t interval);
int sb_family_stop(const struct sb_family_hooks *family);

/* In a forked child, samples what the parent did. */
void sb_families_resume_in_child(void);

/* ---- family_states.c ---- */

extern struct sb_family_state {
    atomic_bool is_taken;
    struct stackbeat_profiler *_Atomic running;
    struct sb_collection *collection; /* the sampling thread's */
    /* These two outlast a fork. */
    const struct sb_family_hooks *wanted;
    uint64_t wanted_interval;
} sb_family_states[SB_EVENT_FAMILIES];

/* Call after starting a profile, so that it has what the caller does next. */
void sb_families_wait_for_new_profiles(void);

/* Call as any collection begins or ends. Context: the sampling thread. */
void sb_families_collection_begins(struct sb_collection *collection);
void sb_families_collection_ends(struct sb_collection *collection);

void sb_families_after_fork(void);

#endif
