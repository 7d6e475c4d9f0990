/* Names the locks of one process, and tells which futex waits are for locks. No name holds a
 * runtime address. A zeroed table is empty. */
#ifndef SB_ENGINE_LOCK_NAMES_H
#define SB_ENGINE_LOCK_NAMES_H

#include "capture/lock_link.h"
#include "symbols/sized_symbols.h"
#include "unwind/walker.h"

enum sb_futex_use {
    SB_FUTEX_IDLE,
    SB_FUTEX_IS_LOCK,   /* the word is the lock */
    SB_FUTEX_IS_THREAD, /* the word is the thread's own, whatever the lock */
};

struct sb_known_lock {
    uint64_t key;
    uint64_t blamed_ns; /* for the ledger: when a holder was last blamed */
    char *name;
    uint32_t namesakes; /* on an entry that counts the locks which are named after one function */
};

struct sb_lock_names {
    SB_ARRAY(struct sb_known_lock) locks;
    struct sb_hash_index index;
    SB_ARRAY(struct sb_module_symbols) modules;
};

void sb_lock_names_deinit(struct sb_lock_names *names);

/* Lets go of the modules that are not in the space, which may be NULL. */
void sb_lock_names_follow_modules(struct sb_lock_names *names,
                                  const struct sb_address_space *space);

enum sb_futex_use sb_lock_names_futex_use(struct sb_lock_names *names,
                                          const struct sb_walk *waiter);

/* `address` is 0 if it is not known. The first `user` of a lock without a symbol gives it its name.
 * The result is valid until the next call; NULL if memory is short. */
struct sb_known_lock *sb_lock_names_find(struct sb_lock_names *names,
                                         const struct sb_address_space *space, uint64_t address,
                                         enum sb_lock_kind kind, const struct sb_walk *user);

#endif
