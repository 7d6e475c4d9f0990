#include "spool/spool_ledger.h"

#include "base/atomic_file.h"
#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#define LEDGER_NAME ".ledger"
/* Fixed widths, so that each version overwrites the one before exactly. */
#define LEDGER_FORMAT \
    "sequence %20" PRIu64 "\nbytes %20" PRIu64 "\ndropped %20" PRIu64 "\nunwritten %20" PRIu64 "\n"

enum { LEDGER_BYTES = 160, LOCK_PATIENCE_MS = 1000 };

static void read_counters(struct sb_spool_ledger *ledger)
{
    char text[LEDGER_BYTES] = "";
    struct sb_spool_ledger stored = { .fd = ledger->fd, .valid = true };

    if (pread(ledger->fd, text, sizeof text - 1, 0) > 0 &&
        sscanf(text, LEDGER_FORMAT, &stored.sequence, &stored.held_bytes, &stored.losses.dropped,
               &stored.losses.unwritten) == 4)
        *ledger = stored;
}

static void lock_if_possible(int fd)
{
    const struct timespec pause = sb_timespec_from_ns(SB_NS_PER_MS);

    for (int waited_ms = 0; waited_ms < LOCK_PATIENCE_MS; waited_ms++) {
        if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            return;
        nanosleep(&pause, NULL);
    }
}

struct sb_spool_ledger sb_spool_ledger_acquire(int directory_fd)
{
    struct sb_spool_ledger ledger = {
        .fd = openat(directory_fd, LEDGER_NAME, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600),
    };

    if (ledger.fd >= 0) {
        lock_if_possible(ledger.fd);
        read_counters(&ledger);
    }
    return ledger;
}

void sb_spool_ledger_save(const struct sb_spool_ledger *ledger)
{
    struct sb_atomic_file file = { .fd = ledger->fd, .path = LEDGER_NAME };
    char text[LEDGER_BYTES];
    int length = snprintf(text, sizeof text, LEDGER_FORMAT, ledger->sequence, ledger->held_bytes,
                          ledger->losses.dropped, ledger->losses.unwritten);

    /* An empty ledger makes the next writer count afresh, which a stale one would not. */
    if (ledger->fd >= 0 && sb_atomic_file_append(&file, text, (size_t)length) < 0)
        (void)!ftruncate(ledger->fd, 0);
}

void sb_spool_ledger_release(struct sb_spool_ledger *ledger)
{
    if (ledger->fd < 0)
        return;
    /* Closing is not enough: a child forked meanwhile shares the lock. */
    flock(ledger->fd, LOCK_UN);
    close(ledger->fd);
    ledger->fd = -1;
}

void sb_spool_remove_empty(const struct sb_spool *spool)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/" LEDGER_NAME, spool->directory);
    unlink(path);
    rmdir(spool->directory);
}

struct sb_spool_losses sb_spool_losses(const char *directory)
{
    char path[PATH_MAX];
    struct sb_spool_ledger ledger = { 0 };

    snprintf(path, sizeof path, "%s/" LEDGER_NAME, directory);
    ledger.fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (ledger.fd >= 0) {
        read_counters(&ledger);
        close(ledger.fd);
    }
    return ledger.losses;
}
