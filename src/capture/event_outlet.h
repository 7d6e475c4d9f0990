/* How an optional object of wrappers, such as libstackbeat-heap.so, samples calls into a ring. The
 * agent and the library each offer it an outlet. The object may come from another build, so its
 * symbol carries the protocol's version. */
#ifndef SB_CAPTURE_EVENT_OUTLET_H
#define SB_CAPTURE_EVENT_OUTLET_H

#include "capture/target.h"

/* What the outlet remembers of a thread, in a zeroed thread-local variable of the object's. */
struct sb_event_thread {
    uint64_t read_ns, name_life_ns; /* when `name` was read, and for how long it serves */
    int pid;
    uint32_t image, tid;
    char name[SB_THREAD_NAME_BYTES];
    struct sb_stack_bounds stack;
    uintptr_t foreign_below;
};

struct sb_event_pace {
    uint64_t interval; /* as the reader wishes it; 0 if it wants no events */
    bool is_default;   /* the user did not choose it */
    uint64_t count;    /* of the events so far, from all the processes of the ring */
    unsigned crowding; /* 0 while the reader keeps up, and SB_MAX_CROWDING near a full ring */
    uint64_t now_ns;
};

enum { SB_MAX_CROWDING = 24 };

/* Any thread may call these at any time, whether or not it has a target. Async-signal-safe. */
struct sb_event_outlet {
    struct sb_event_pace (*pace)(enum sb_event_family family);

    /* As sb_target_write_event(). Returns false if the sample was not taken. */
    bool (*write)(enum sb_event_family family, struct sb_event_thread *thread,
                  const uint64_t registers[SB_REG_COUNT], const struct sb_event_subject *subject,
                  uint64_t value);

    /* Returns false if the ring has no room. At most SB_RELEASES_PER_RECORD at a time. */
    bool (*release)(const struct sb_release *releases, size_t count);

    /* Waits until the ring is not crowded. Returns false if the reader has stalled, and then waits
     * no more until that is back. */
    bool (*wait)(void);

    /* As sb_capture_send(). */
    bool (*send)(enum sb_event_family family, enum sb_message message, const void *bytes,
                 size_t size_bytes);

    /* Cheaper than pace(). Returns 0 if the outlet is closed. */
    uint64_t (*now_ns)(enum sb_event_family family);

    bool (*is_in_ring)(enum sb_event_family family, const void *address);
};

enum sb_outlet_slot { SB_OUTLET_AGENT, SB_OUTLET_LIBRARY, SB_OUTLET_SLOTS };

/* Returns the outlet of this copy of the code, which now leads the family's events to `capture`. It
 * has to be opened again in a forked child. */
const struct sb_event_outlet *sb_event_outlet_open(enum sb_event_family family,
                                                   struct sb_capture *capture);

/* Once it returns, no thread uses the capture through the outlet. */
void sb_event_outlet_close(enum sb_event_family family);

/* In a forked child, which has none of the threads that were using it. */
void sb_event_outlet_forget(void);

/* Waits until the calls that are using the ring have returned. */
void sb_event_outlet_wait_for_users(void);

#endif
