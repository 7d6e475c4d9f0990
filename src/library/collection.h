/* A collection is a running profiler's recording of this process: it gives the engine its sources,
 * and decides when the profile is over. Context: the sampling thread. */
#ifndef SB_LIBRARY_COLLECTION_H
#define SB_LIBRARY_COLLECTION_H
#include "capture/capture.h"
#include "engine/account.h"
#include "engine/ring_source.h"
#include "engine/wall.h"
#include "library/loaded_modules.h"
#include "library/timers.h"

typedef SB_ARRAY(struct sb_item_request) sb_item_requests;

struct sb_collection {
    struct sb_capture capture;
    struct stackbeat_profiler *profiler;
    bool has_begun;
    bool is_capturing; /* under sb_lock() */
    uint64_t start_ns, end_ns;
    uint64_t start_cpu_ns; /* of the process or the one thread; 0 until it is read */
    const char *clock;     /* its name, once the collection is over */
    int failure;

    struct sb_recording *recording; /* NULL unless it began, and began well */
    struct sb_process *process;
    struct sb_account *account;
    struct sb_wall *wall; /* NULL on the CPU clock */
    struct sb_ring_source reader;
    struct sb_timers timers;
    struct sb_loaded_modules modules; /* unless the capture sends them */

    uint64_t counted;       /* towards `sample_count` */
    uint64_t *swallowed_ns; /* if set, gaps are added to it instead of being sent */
    uint64_t own_cpu_ns;    /* the sampling thread's, as far as it has been declared */
    uint64_t trim_ns;       /* when to free the ring's room for deep stacks; 0 if it is free */
    uint32_t hook_count;    /* at the latest turn */

    uint64_t slot_ns, round_ns; /* the next round falls somewhere in its slot of the grid */
    uint64_t covered_until_ns;  /* the end of the latest round's slot */
};

/* Makes the ring, which wakes the sampling thread through `wakeups`. Context: any thread. */
int sb_collection_init(struct sb_collection *collection, uint64_t start_ns,
                       _Atomic uint32_t *wakeups);

/* Returns when the next turn is wanted, or 0 if the collection is over and must finish. */
uint64_t sb_collection_take_turn(struct sb_collection *collection);

/* Sends the last jobs. The profiler may be freed before this returns. */
void sb_collection_finish(struct sb_collection *collection);

/* ---- collection_jobs.c ---- */

/* Whether its sample count is one of rounds. */
bool sb_collection_counts_rounds(const struct sb_collection *collection);

/* Whether it has reached its sample count. */
bool sb_collection_has_enough(const struct sb_collection *collection);

/* The recording's `post`: counts a job, and sends it to delivery. */
int sb_collection_post(void *collection, const struct sb_job *job);

/* Sends a sample without frames, which counts. */
void sb_collection_post_failure(struct sb_collection *collection, enum sb_gap gap,
                                uint64_t weight_ns);

void sb_collection_post_modules(struct sb_collection *collection);

#endif
