/* The ledger of one thread in wall mode.
 *
 * The scheduler says exactly how long a thread has run and how long it has waited for a CPU; the
 * rest of its life it was blocked. Samples only decide which stacks get each of the three sums. */
#ifndef SB_ENGINE_WALL_LEDGER_H
#define SB_ENGINE_WALL_LEDGER_H
#include "engine/go_stacks.h"
#include "engine/wall.h"
#include "python/outside.h"

/* What all ledgers share. */
struct sb_wall_terms {
    struct sb_recording *recording;
    struct sb_wall_options options;
    uint64_t until_ns, end_ns; /* see sb_wall_round() and sb_wall_set_end() */
    bool merges_repeats;       /* adds fewer, heavier samples of an unchanged stack */
    _Alignas(8) unsigned char extra[SB_EXTRA_MAX_BYTES];
};

/* What the threads of one process share. */
struct sb_wall_context {
    struct sb_wall_terms *terms;
    struct sb_process *process; /* NULL between an exec and the news of the next program */
    struct sb_stack_reader stacks;
    struct sb_python_outside python;
    struct sb_go_stacks go;
};

struct sb_wall_stack {
    struct sb_kept_stack kept;
    bool is_set;
    uint64_t generation;
};

struct sb_wall_thread {
    struct sb_blocked_thread watched; /* first, for the roster */
    uint64_t start_ns;                /* where the ledger begins, */
    struct sb_thread_times start;     /* and the thread's times there */
    uint64_t seen_ns;                 /* the latest look that found it alive */

    /* The parts of the three sums that stacks have been given. */
    uint64_t charged_running_ns, charged_queued_ns, charged_blocked_ns;
    int64_t unrounded_ns;       /* how much more of the first two than running samples have had */
    uint64_t unshown_queued_ns; /* what rounding has kept out of their queued parts */
    sb_shortfall unsampled;     /* of its running time */
    uint64_t next_cover_check_ns;

    struct sb_wall_stack running, blocked; /* the latest of each */
    uint64_t unadded_ns;                   /* charged to `blocked`, but in no sample yet */
    uint64_t asleep_ns;                    /* the latest look that found it blocked */
    uint64_t blocked_since_ns;             /* 0 unless the latest look found it blocked */
    uint64_t waking_gap_ns; /* between the two looks that the latest sleep ended between */
    uint64_t birth_gap_ns;  /* until the first look; see sb_wall_thread_count_from_gap() */
    struct sb_go_sleeper go;
    bool is_unreadable, has_ended;
};

/* Starts a ledger now. Returns NULL if the thread is gone, or memory is short. */
struct sb_wall_thread *sb_wall_thread_create(int pid, uint32_t tid);
void sb_wall_thread_destroy(struct sb_wall_thread *thread, struct sb_recording *recording);

/* Moves the start back to the thread's birth, of which `birth_ns` is an estimate. */
void sb_wall_thread_count_from_birth(struct sb_wall_thread *thread, uint64_t birth_ns);

/* The same for a thread born in the `gap_ns` since the previous round. Many brief threads are never
 * seen, so one that is found blocked stands for them: it gets half the gap, whatever its age. */
void sb_wall_thread_count_from_gap(struct sb_wall_thread *thread, uint64_t gap_ns);

/* Charges the time since the previous look. Sets `has_ended` if the thread is gone. */
int sb_wall_thread_look(struct sb_wall_thread *thread, struct sb_wall_context *context);

/* Notes a sample of the CPU source, and adds to its weight a share of the waits for a CPU. Returns
 * the place to keep its stack in. */
struct sb_kept_stack *sb_wall_thread_observe(struct sb_wall_thread *thread,
                                             const struct sb_wall_terms *terms,
                                             struct sb_snapshot *snapshot);

/* Charges all that is owed up to the latest look. A blocked thread is taken to have stayed so until
 * `until_ns`. */
int sb_wall_thread_settle(struct sb_wall_thread *thread, struct sb_wall_context *context,
                          uint64_t until_ns);

#endif
