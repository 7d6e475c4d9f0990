/* The counters that the writers of one spool share, in a small file under a lock. They spare each
 * write a scan of the directory. No profile depends on them: a scan rebuilds a lost ledger. */
#ifndef SB_SPOOL_SPOOL_LEDGER_H
#define SB_SPOOL_SPOOL_LEDGER_H

#include "spool/spool.h"

#include <stdbool.h>

struct sb_spool_ledger {
    int fd;              /* negative if the file cannot be opened */
    bool valid;          /* the counters were read from the file; otherwise they are zero */
    uint64_t sequence;   /* of the newest profile */
    uint64_t held_bytes; /* an upper bound, as uploaders remove files without saying so */
    struct sb_spool_losses losses;
};

/* Locks and reads the ledger. If another writer is stopped while it holds the lock, goes on
 * without it after a moment: the counters may then miss an update. */
struct sb_spool_ledger sb_spool_ledger_acquire(int directory_fd);

/* Saves the counters in place, which needs no free space. At most once for each acquire. */
void sb_spool_ledger_save(const struct sb_spool_ledger *ledger);

void sb_spool_ledger_release(struct sb_spool_ledger *ledger);

#endif
