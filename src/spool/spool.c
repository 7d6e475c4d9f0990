#include "spool/spool.h"

#include "base/atomic_file.h"
#include "base/clock.h"
#include "base/error.h"
#include "spool/spool_ledger.h"
#include "spool/spool_listing.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define INCOMING_PREFIX ".incoming-"

enum {
    BLOCK_BYTES = 4096,
    /* A full spool frees 1/16 of the cap at once, so that few writes have to scan it. */
    HEADROOM_DIVISOR = 16,
    /* How often a spool that never fills is swept for what killed writers left. */
    WRITES_PER_SWEEP = 1024,
    CREATE_ATTEMPTS = 8,
};

/* A profile on its way in. Its writer holds a lock on it, so an unlocked one is abandoned. */
struct incoming {
    int fd;
    uint32_t unique;
    char name[sizeof INCOMING_PREFIX + 8];
};

static uint64_t disk_bytes(uint64_t file_bytes)
{
    return (file_bytes + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

static void sweep_abandoned(const struct sb_spool *spool)
{
    DIR *stream = opendir(spool->directory);

    if (!stream)
        return;
    for (const struct dirent *file; (file = readdir(stream));) {
        if (strncmp(file->d_name, INCOMING_PREFIX, strlen(INCOMING_PREFIX)) != 0)
            continue;
        int fd = openat(dirfd(stream), file->d_name, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
        if (fd < 0)
            continue;
        if (flock(fd, LOCK_EX | LOCK_NB) == 0)
            unlinkat(dirfd(stream), file->d_name, 0);
        close(fd);
    }
    closedir(stream);
}

/* Lists the refused profiles too: they count towards the cap. */
static int list_everything(const struct sb_spool *spool, sb_spool_listing *listing)
{
    char refused[PATH_MAX];
    struct stat status;

    snprintf(refused, sizeof refused, "%s/" SB_SPOOL_REFUSED, spool->directory);
    if (lstat(refused, &status) == 0 && S_ISDIR(status.st_mode) &&
        sb_spool_list(refused, listing) == -ENOMEM)
        return -ENOMEM;
    return sb_spool_list(spool->directory, listing);
}

/* Brings the ledger in line with the directory, and drops old profiles until `needed_bytes` more
 * fit under the cap. Files that no spool writer named are neither counted nor dropped. */
static int recount(const struct sb_spool *spool, uint64_t needed_bytes,
                   struct sb_spool_ledger *ledger)
{
    sb_spool_listing listing = { 0 };
    int result = list_everything(spool, &listing);
    uint64_t held_bytes = 0;

    if (result < 0) {
        sb_spool_listing_deinit(&listing);
        return result;
    }
    for (size_t i = 0; i < listing.count; i++) {
        ledger->sequence = SB_MAX(ledger->sequence, listing.items[i].sequence);
        if (listing.items[i].sequence)
            held_bytes += disk_bytes(listing.items[i].bytes);
    }
    bool full = held_bytes + needed_bytes > spool->cap_bytes;
    uint64_t goal_bytes = spool->cap_bytes - (full ? spool->cap_bytes / HEADROOM_DIVISOR : 0);
    for (size_t i = 0; i < listing.count && held_bytes + needed_bytes > goal_bytes; i++) {
        if (!listing.items[i].sequence)
            continue;
        ledger->losses.dropped += sb_spool_remove(&listing.items[i]) == 0;
        held_bytes -= disk_bytes(listing.items[i].bytes);
    }
    ledger->held_bytes = held_bytes;
    sb_spool_listing_deinit(&listing);
    return 0;
}

static int create_incoming(int directory_fd, struct incoming *file)
{
    for (int attempt = 0; attempt < CREATE_ATTEMPTS; attempt++) {
        struct stat status;

        file->unique = (uint32_t)sb_now_ns() ^ ((uint32_t)getpid() << 12);
        snprintf(file->name, sizeof file->name, INCOMING_PREFIX "%08" PRIx32, file->unique);
        file->fd = openat(directory_fd, file->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (file->fd < 0 && errno != EEXIST)
            return -errno;
        if (file->fd < 0)
            continue;
        /* A sweep can take the file for abandoned until it is locked. */
        bool swept = (flock(file->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
                     (fstat(file->fd, &status) == 0 && status.st_nlink == 0);
        if (!swept)
            return 0;
        close(file->fd);
    }
    return -EBUSY;
}

static int write_durably(struct incoming *file, const void *bytes, size_t size)
{
    struct sb_atomic_file output = { .fd = file->fd, .path = file->name };
    int result = sb_atomic_file_append(&output, bytes, size);

    return result == 0 && fdatasync(file->fd) != 0 ? -errno : result;
}

/* Gives the file its place in the order, under the cap. */
static int publish(const struct sb_spool *spool, int directory_fd, const struct incoming *file,
                   uint64_t needed_bytes)
{
    struct sb_spool_ledger ledger = sb_spool_ledger_acquire(directory_fd);
    char name[SB_SPOOL_NAME_BYTES];
    int result = 0;

    if (!ledger.valid || ledger.held_bytes > spool->cap_bytes - needed_bytes)
        result = recount(spool, needed_bytes, &ledger);
    if (result == 0) {
        /* The ledger goes first, so that a kill in between can only overstate the size. */
        ledger.sequence++;
        ledger.held_bytes += needed_bytes;
        sb_spool_ledger_save(&ledger);
        sb_spool_make_name(ledger.sequence, file->unique, name);
        if (renameat(directory_fd, file->name, directory_fd, name) != 0)
            result = -errno;
    }
    sb_spool_ledger_release(&ledger);
    if (ledger.sequence % WRITES_PER_SWEEP == 0)
        sweep_abandoned(spool);
    return result;
}

static int store(const struct sb_spool *spool, int directory_fd, const void *bytes, size_t size)
{
    struct incoming file;

    if (disk_bytes(size) > spool->cap_bytes)
        return sb_fail(EFBIG, "a profile of %zu bytes is larger than the cap of the spool %s", size,
                       spool->directory);
    int result = create_incoming(directory_fd, &file);
    if (result == 0) {
        result = write_durably(&file, bytes, size);
        if (result == 0)
            result = publish(spool, directory_fd, &file, disk_bytes(size));
        if (result < 0)
            unlinkat(directory_fd, file.name, 0);
        close(file.fd);
    }
    if (result < 0)
        return sb_fail(-result, "cannot write to the spool %s: %s", spool->directory,
                       strerror(-result));
    return 0;
}

static int make_directories(const char *directory)
{
    char path[PATH_MAX];

    if (snprintf(path, sizeof path, "%s/", directory) >= (int)sizeof path)
        return -ENAMETOOLONG;
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(path, 0700) != 0 && errno != EEXIST)
            return -errno;
        *slash = '/';
    }
    return 0;
}

/* Makes the directory on any use, as cleaners of /tmp remove it under a running service. */
static int open_directory(const char *directory)
{
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0 && errno == ENOENT) {
        int result = make_directories(directory);
        if (result < 0)
            return sb_fail(-result, "cannot make the spool %s: %s", directory, strerror(-result));
        fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    }
    return fd >= 0 ? fd : sb_fail(errno, "cannot open the spool %s: %m", directory);
}

void sb_spool_count_unwritten(const struct sb_spool *spool, uint64_t count)
{
    int directory_fd = open(spool->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (directory_fd < 0)
        return;
    struct sb_spool_ledger ledger = sb_spool_ledger_acquire(directory_fd);
    ledger.losses.unwritten += count;
    if (ledger.valid)
        sb_spool_ledger_save(&ledger);
    sb_spool_ledger_release(&ledger);
    close(directory_fd);
}

int sb_spool_write(const struct sb_spool *spool, const void *bytes, size_t size)
{
    int directory_fd = open_directory(spool->directory);

    if (directory_fd < 0)
        return directory_fd;
    int result = store(spool, directory_fd, bytes, size);
    close(directory_fd);
    if (result < 0)
        sb_spool_count_unwritten(spool, 1);
    return result;
}

static int tidy(const struct sb_spool *spool, int directory_fd)
{
    if (faccessat(directory_fd, ".", W_OK | X_OK, AT_EACCESS) != 0)
        return sb_fail(errno, "cannot write to the spool %s: %m", spool->directory);
    sweep_abandoned(spool);

    struct sb_spool_ledger ledger = sb_spool_ledger_acquire(directory_fd);
    int result = recount(spool, 0, &ledger);
    if (result == 0)
        sb_spool_ledger_save(&ledger);
    sb_spool_ledger_release(&ledger);
    return result;
}

int sb_spool_init(struct sb_spool *spool, const char *directory, uint64_t cap_bytes)
{
    *spool = (struct sb_spool){ .cap_bytes = cap_bytes ? cap_bytes : SB_SPOOL_DEFAULT_CAP_BYTES };
    if (!directory || !*directory)
        return sb_fail(EINVAL, "the spool needs the path of a directory");
    if (spool->cap_bytes < SB_SPOOL_MIN_CAP_BYTES)
        return sb_fail(EINVAL, "the cap of a spool must be at least %" PRIu64 " KiB",
                       SB_SPOOL_MIN_CAP_BYTES >> 10);
    int directory_fd = open_directory(directory);
    if (directory_fd < 0)
        return directory_fd;
    spool->directory = realpath(directory, NULL);
    int result = spool->directory ? tidy(spool, directory_fd)
                                  : sb_fail(errno, "cannot open the spool %s: %m", directory);
    close(directory_fd);
    if (result < 0)
        sb_spool_deinit(spool);
    return result;
}

void sb_spool_deinit(struct sb_spool *spool)
{
    free(spool->directory);
    spool->directory = NULL;
}
