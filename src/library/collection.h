/* A collection is the sampling thread's part of a running profiler: its threads, clocks and end.
 * Context: the sampling thread. */
#ifndef SB_LIBRARY_COLLECTION_H
#define SB_LIBRARY_COLLECTION_H

#include "base/procfs.h"
#include "capture/blocked.h"
#include "capture/sampler.h"
#include "library/delivery.h"
#include "library/instruments.h"

struct sb_sampled_thread {
    uint32_t tid;
    char name[SB_THREAD_NAME_BYTES];
    struct sb_sampler_entry *timer; /* NULL while it has none */
    bool was_refused;
    enum { SB_UNJUDGED, SB_ON_TRIAL, SB_CRAMPED, SB_SAFE } signal_safety;
    uintptr_t small_stack; /* its lowest address, or 0 */
    enum { SB_TOP_UNKNOWN, SB_TOP_LOWERED, SB_TOP_KEPT } stack_top;
    uint64_t cpu_ns; /* at the latest reading */

    uint64_t charged_until_cpu_ns; /* the clock's reading if samples have missed nothing */

    /* On the CPU clock. */
    uint64_t written_off_ns; /* in failed samples; a late signal must not count it again */

    /* On the wall clock. */
    struct sb_blocked_thread blocked;
    uint64_t owed_ns; /* seen running, and waiting for the timer's next capture */
    uint64_t owed_since_cpu_ns;

    struct sb_thread_delivery delivery;
};

typedef SB_ARRAY(struct sb_item_request) sb_item_requests;

struct sb_collection {
    struct stackbeat_profiler *profiler;
    struct sb_instruments *instruments;
    uint64_t tag; /* on its records in the ring */
    enum { SB_COLLECTION_WAITING, SB_COLLECTION_RUNNING, SB_COLLECTION_DISARMED } phase;
    uint64_t start_ns, end_ns;
    uint64_t start_cpu_ns; /* of the process or the one thread; 0 until it is read */
    uint64_t end_cpu_ns;   /* of the process */
    uint64_t own_cpu_ns;   /* the sampling thread's clock at the start; once disarmed, its growth */
    uint64_t charged_ns;   /* all weight sent */
    uint64_t counted;      /* towards `sample_count` */
    uint64_t ring_losses_seen;
    uint64_t modules_version;
    uint32_t unwinder_count; /* at the latest round */
    bool stopping;
    sb_item_requests items; /* taken before a drain, sent after it */
    struct sb_capture capture;

    SB_ARRAY(struct sb_sampled_thread *) threads; /* by tid */
    size_t next_checked;
    uint64_t check_ns, calm_since_ns, charged_at_check_ns;
    bool awaits_first_run; /* of a thread, which can get no timer until then */

    uint64_t slot_ns, round_ns; /* the next round falls somewhere in its slot of the grid */
    uint64_t covered_until_ns;  /* the end of the latest round's slot */
};

/* ---- One turn of the sampling thread makes these calls in order (collection.c) ---- */

/* Takes the owner's requests, then begins or disarms the collection if it is time. */
void sb_collection_before_drain(struct sb_collection *collection);

void sb_collection_take_record(struct sb_collection *collection, const struct sb_sample_info *info,
                               struct sb_snapshot *snapshot);

/* Returns when the next turn is wanted, or 0 if the collection has disarmed and must finish. */
uint64_t sb_collection_after_drain(struct sb_collection *collection);

/* Sends the last events. The profiler may be freed before this returns. */
void sb_collection_finish(struct sb_collection *collection);

/* The clock that a collection's total must agree with; 0 if there is none, or its thread is gone.
 */
uint64_t sb_collection_read_cpu(int32_t thread);

/* ---- Sending and counting (collection_send.c) ---- */

bool sb_collection_is_wall(const struct sb_collection *collection);

/* Whether its sample count is one of rounds. */
bool sb_collection_counts_rounds(const struct sb_collection *collection);

/* Whether it has reached its sample count. */
bool sb_collection_has_enough(const struct sb_collection *collection);

/* Sends SB_EVENT_SAMPLE or SB_EVENT_REPEAT. Returns false if `may_retry` and the walk needed more
 * stack, in which case nothing was delivered. */
bool sb_collection_send_sample(struct sb_collection *collection, enum sb_event_kind kind,
                               struct sb_sampled_thread *thread, const struct sb_snapshot *snapshot,
                               uint32_t pause_ns, bool may_retry);

/* Sends SB_EVENT_FAILED or SB_EVENT_UNSAMPLED. */
void sb_collection_send_gap(struct sb_collection *collection, enum sb_event_kind kind,
                            struct sb_sampled_thread *thread, uint64_t weight_ns);

/* ---- Threads (collection_threads.c) ---- */

struct sb_sampled_thread *sb_collection_find_thread(const struct sb_collection *collection,
                                                    uint32_t tid);

/* Does nothing if it is there already, or has ended. */
void sb_collection_add_thread(struct sb_collection *collection, uint32_t tid);

/* Drops threads that have ended, and finds new ones. Returns whether it listed the threads. */
bool sb_collection_check_threads(struct sb_collection *collection);

/* Settles the account of each thread and lets it go. */
void sb_collection_remove_threads(struct sb_collection *collection);

/* Returns false unless `tid` is a living thread of this process. Context: any thread. */
bool sb_thread_cpu_ns(uint32_t tid, uint64_t *out);

/* Updates `cpu_ns`. Returns false if the thread has ended. */
bool sb_sampled_thread_read_cpu(struct sb_sampled_thread *thread);

/* Gives the thread a timer if it has none. Returns false if it cannot have one. */
bool sb_sampled_thread_arm(struct sb_collection *collection, struct sb_sampled_thread *thread);
void sb_sampled_thread_disarm(struct sb_sampled_thread *thread);

/* ---- The wall clock (collection_wall.c) ---- */

/* Looks at the threads for the slot that ends at `covered_until_ns`. */
void sb_collection_wall_round(struct sb_collection *collection, bool is_last);

#endif
