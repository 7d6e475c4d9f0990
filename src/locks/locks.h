/* libstackbeat-locks.so stands between a program and its locks. It times each wait, and blames it
 * on the release that ends it. The waiting itself is left to the C library, with the program's own
 * arguments.
 *
 * Any of it may run inside an allocator, a signal handler or a child of fork(). So it never
 * allocates, keeps errno, and takes no lock of its own. */
#ifndef SB_LOCKS_LOCKS_H
#define SB_LOCKS_LOCKS_H

#define SB_DEFINES_LOCK_LINK
#include "capture/lock_link.h"

#include <pthread.h>

#define SB_EXPORT __attribute__((visibility("default")))
#define SB_HIDDEN __attribute__((visibility("hidden")))

/* ---- next.c: the functions that the wrappers hide ---- */

extern SB_HIDDEN struct sb_next_locks {
    int (*mutex_lock)(pthread_mutex_t *);
    int (*mutex_trylock)(pthread_mutex_t *);
    int (*mutex_timedlock)(pthread_mutex_t *, const struct timespec *);
    int (*mutex_clocklock)(pthread_mutex_t *, clockid_t, const struct timespec *);
    int (*mutex_unlock)(pthread_mutex_t *);
    struct sb_next_rwlock {
        int (*lock)(pthread_rwlock_t *);
        int (*trylock)(pthread_rwlock_t *);
        int (*timedlock)(pthread_rwlock_t *, const struct timespec *);
        int (*clocklock)(pthread_rwlock_t *, clockid_t, const struct timespec *);
    } read, write;
    int (*rwlock_unlock)(pthread_rwlock_t *);
    int (*cond_wait)(pthread_cond_t *, pthread_mutex_t *);
    int (*cond_timedwait)(pthread_cond_t *, pthread_mutex_t *, const struct timespec *);
    int (*cond_clockwait)(pthread_cond_t *, pthread_mutex_t *, clockid_t, const struct timespec *);
    long (*syscall)(long, long, long, long, long, long, long);
} sb_next;

/* The functions without a time limit can be called at any time; the others only after this. */
void sb_locks_prepare(void);

/* Where the program called a wrapper. */
struct sb_call_site {
    uintptr_t return_address, stack_pointer;
};

#define SB_CALL_SITE                                                \
    ((struct sb_call_site){ (uintptr_t)__builtin_return_address(0), \
                            (uintptr_t)__builtin_dwarf_cfa() })

/* ---- slots.c: how long the waiters of each lock have waited since it was last blamed ---- */

enum { SB_HOT_FILTER_SIZE = 1 << 16, SB_SLOTS_PER_BUCKET = 4, SB_SLOT_BUCKETS = 1024 };

/* Set for every lock that has ever been waited for. The others are not looked at further. */
extern SB_HIDDEN _Atomic uint8_t sb_hot_filter[SB_HOT_FILTER_SIZE];

static inline _Atomic uint8_t *sb_hot_flag(const void *lock)
{
    return &sb_hot_filter[(uintptr_t)lock % SB_HOT_FILTER_SIZE];
}

static inline unsigned sb_is_hot(const void *lock)
{
    return atomic_load_explicit(sb_hot_flag(lock), memory_order_relaxed);
}

struct sb_lock_slot {
    _Atomic uint64_t state;
    _Atomic uint64_t release; /* the latest: a serial number, and in the low half its stack */
};

struct sb_blame {
    uint64_t amount_ns;
    uint32_t waiters;
};

/* Counts a waiter. Returns NULL if there is no room. */
struct sb_lock_slot *sb_slot_enter(struct sb_lock_slot *table, const void *lock, uint64_t now_ns);

/* Ends that. With `takes`, returns all that has accrued, which otherwise stays for the holder. */
struct sb_blame sb_slot_leave(struct sb_lock_slot *slot, uint64_t now_ns, bool takes);

/* The slot of a lock whose release has something to answer for, or NULL. A release that wakes
 * nobody answers only to waiters that have come since the last one: the others are awake already,
 * and wait for a CPU. */
struct sb_lock_slot *sb_slot_find(struct sb_lock_slot *table, const void *lock, bool wakes);

struct sb_blame sb_slot_accrued(const struct sb_lock_slot *slot, uint64_t now_ns);
struct sb_blame sb_slot_take(struct sb_lock_slot *slot, uint64_t now_ns);

/* ---- readers.c ---- */

enum { SB_KNOWN_SITES = 4096, SB_HELD_LOCKS = 4 };

/* A thread's recent stack at one call site, with the time that is yet to be charged to it. */
struct sb_known_site {
    _Atomic uint64_t stack; /* the site's hash, and in the low half the stack's id */
    _Atomic uint64_t copied_ns;
    _Atomic uint64_t carried_ns[2]; /* by `is_caused` */
    _Atomic uint32_t carried_waits;
};

/* What a forked child must not inherit. The kernel zeroes it there, however the child was made. */
struct sb_locks_process {
    int pid;
    _Atomic uint32_t generation; /* of the readers */
    struct sb_locks_reader {
        const struct sb_event_outlet *_Atomic outlet;
        struct sb_wait_board *board;
        uint32_t image;
    } readers[SB_OUTLET_SLOTS];
    _Alignas(64) _Atomic uint64_t busy_until_ns[2]; /* for pthread locks, and for futexes */
    _Alignas(64) struct sb_lock_slot slots[SB_SLOT_BUCKETS * SB_SLOTS_PER_BUCKET];
    struct sb_known_site sites[SB_KNOWN_SITES];
};

/* NULL until the first reader connects. */
extern SB_HIDDEN struct sb_locks_process *_Atomic sb_locks_process;

struct sb_locks_thread {
    const void *held[SB_HELD_LOCKS]; /* some of the hot locks that it holds */
    uint32_t serial;                 /* tells it from an earlier thread on the same stack */
    uint32_t owed_stack;             /* an id that awaits its copy */
    bool is_seeking;
    struct sb_event_thread known[SB_OUTLET_SLOTS];
};

extern SB_HIDDEN __thread struct sb_locks_thread sb_locks_thread
    __attribute__((tls_model("initial-exec")));

/* Returns 0 if nobody reads. */
uint64_t sb_locks_now_ns(void);

/* Copies the caller's stack. Returns false if no reader has got it. `wait` is NULL for a holder. */
bool sb_locks_write_stack(uint32_t stack, const struct sb_open_wait *wait);

bool sb_locks_send(const struct sb_lock_charge *charges, size_t count);

struct sb_posted_wait {
    struct sb_board_cell *cell;
    uint64_t owner;
};

void sb_board_post(const struct sb_open_wait *wait, struct sb_posted_wait out[SB_OUTLET_SLOTS]);
void sb_board_withdraw(const struct sb_posted_wait posted[SB_OUTLET_SLOTS]);

#define SB_THIS_THREAD UINT32_MAX

/* `tid` is 0 if nobody is known to hold the lock. */
void sb_board_name_holder(const void *lock, uint32_t tid);

/* ---- stacks.c ---- */

struct sb_chosen_stack {
    struct sb_known_site *site;
    uint32_t id;
    bool is_new; /* it is for the caller to copy */
};

enum sb_copy_wish { SB_COPY_IF_UNKNOWN, SB_COPY_IF_AFFORDABLE, SB_COPY_ALWAYS };

struct sb_chosen_stack sb_stack_choose(struct sb_call_site site, enum sb_lock_kind kind,
                                       enum sb_copy_wish wish, uint64_t now_ns);
void sb_stack_copy_if_new(const struct sb_chosen_stack *stack, const struct sb_open_wait *wait);

/* Returns whether the charge is to be sent, with what earlier ones have left. Otherwise it is left
 * for a later one. */
bool sb_stack_gather(const struct sb_chosen_stack *stack, uint32_t waiters,
                     struct sb_lock_charge *charge);

/* ---- waits.c ---- */

struct sb_wait {
    struct sb_open_wait open; /* `since_ns` is 0 if the wait is not measured */
    struct sb_chosen_stack stack;
    struct sb_lock_slot *slot;
    uint64_t earlier_release;
    int pid;
    struct sb_posted_wait posted[SB_OUTLET_SLOTS];
    void *cleanup[4]; /* the C library's */
};

/* Call just before the function that blocks, and end the wait with its result. `holder` may be
 * NULL; otherwise it is where the lock keeps its holder's thread id. */
void sb_wait_begin(struct sb_wait *wait, const void *lock, enum sb_lock_kind kind, bool is_timed,
                   const int *holder, struct sb_call_site site);
int sb_wait_end(struct sb_wait *wait, int result);

struct sb_release_blame {
    struct sb_chosen_stack stack; /* its id is 0 if nobody waits */
    struct sb_lock_charge charge;
};

/* The first goes before the lock is released. The second goes after that, and copies the stack. */
void sb_release_begin(struct sb_release_blame *release, const void *lock, enum sb_lock_kind kind,
                      bool wakes, struct sb_call_site site);
void sb_release_end(struct sb_release_blame *release);

/* For a release after which the thread returns only with the lock held again. It is blamed on the
 * stack of the thread's next sb_release_end(), which is where the critical section ends. */
void sb_release_for_a_while(const void *mutex, bool wakes, struct sb_call_site site);

static inline int sb_note_held(const void *lock, int result)
{
    for (int i = 0; result == 0 && i < SB_HELD_LOCKS; i++) {
        if (!sb_locks_thread.held[i] || sb_locks_thread.held[i] == lock) {
            sb_locks_thread.held[i] = lock;
            break;
        }
    }
    return result;
}

static inline void sb_note_released(const void *lock)
{
    for (int i = 0; i < SB_HELD_LOCKS; i++)
        if (sb_locks_thread.held[i] == lock)
            sb_locks_thread.held[i] = NULL;
}

/* Whether a release of this hot lock can go on without more ado. */
static inline bool sb_release_is_blameless(const void *lock, bool wakes)
{
    struct sb_locks_process *process = sb_locks_process;

    return !sb_locks_thread.owed_stack && !(process && sb_slot_find(process->slots, lock, wakes));
}

#endif
