/* What libstackbeat-locks.so offers to the agent and the library, and what it tells their readers.
 *
 * Time and stacks travel apart. A stack is an event whose subject has an id, and any number of
 * charges then name that id. So each wait is measured, though few stacks are copied. The subject of
 * a waiter's stack also has its lock's address, and the lock's kind in the high half of the id. */
#ifndef SB_CAPTURE_LOCK_LINK_H
#define SB_CAPTURE_LOCK_LINK_H

#include "base/hash_index.h"
#include "capture/event_outlet.h"

#define SB_LOCKS_FILE "libstackbeat-locks.so.0"
#define SB_LOCK_LINK_SYMBOL "stackbeat_lock_link_v" SB_PROTOCOL

/* A stack's id is used for at most so long, other than by a wait that is on the board. */
#define SB_LOCK_STACK_LIFE_NS UINT64_C(100000000)

enum sb_lock_kind {
    SB_LOCK_MUTEX,
    SB_LOCK_RWLOCK,
    SB_LOCK_FUTEX, /* only the waiter's stack tells whether it is a lock at all */
};

enum { SB_CHARGES_PER_MESSAGE = 2 };

struct sb_lock_charge {
    uint64_t lock; /* its address, which goes no further than the ledger */
    uint64_t amount_ns;
    uint32_t waiter; /* a stack; 0 if the holder sends the charge */
    uint32_t holder; /* a stack, if `is_caused`; 0 if the release was not seen */
    uint32_t count;  /* of waits or, if `is_caused`, of waiters */
    uint16_t kind;
    uint16_t is_caused;
};

/* A wait under way. */
struct sb_open_wait {
    uint64_t lock, since_ns;
    uint32_t stack;
    uint16_t kind, is_timed;
};

enum { SB_BOARD_CELLS = 1024, SB_BOARD_HOLDERS = 2048 };

/* The waits under way, where the reader can see them even after the process has died. */
struct sb_wait_board {
    struct sb_board_cell {
        _Atomic uint64_t owner;    /* the image and the thread; 0 if it is free */
        _Atomic uint64_t since_ns; /* set last and cleared first */
        _Atomic uint64_t lock;
        _Atomic uint32_t stack;
        _Atomic uint16_t kind, is_timed;
    } cells[SB_BOARD_CELLS];
    /* The hash of a lock that is waited for, and in the low half the thread that holds it. */
    _Atomic uint64_t holders[SB_BOARD_HOLDERS];
};

_Static_assert(sizeof(struct sb_wait_board) <= SB_RING_ANNEX_BYTES, "the board fits the ring");

static inline uint32_t sb_board_hash(uint32_t image, uint64_t lock)
{
    return sb_hash_pair(lock, image);
}

struct sb_lock_link {
    /* Stacks and charges go to the outlet from now on, in this process but not in its forked
     * children. The board must stay mapped for good. Returns false if memory is short. */
    bool (*connect)(enum sb_outlet_slot slot, const struct sb_event_outlet *outlet,
                    struct sb_wait_board *board, uint32_t image);

    /* Whether the object comes before the C library. */
    bool (*is_reached)(void);
};

#ifndef SB_DEFINES_LOCK_LINK
extern const struct sb_lock_link sb_weak_lock_link __asm__(SB_LOCK_LINK_SYMBOL)
    __attribute__((weak, visibility("default")));

/* NULL unless the object is in the process. */
static inline const struct sb_lock_link *sb_lock_link(void)
{
    return &sb_weak_lock_link;
}
#endif

#endif
