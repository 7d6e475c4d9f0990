#include "spool/spool_listing.h"

#include "base/clock.h"
#include "base/error.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define SUFFIX ".pb.gz"

/* Smaller differences between the two clocks come from reading them one after the other. */
enum { SMALLEST_STEP_MS = 1000 };

/* A moment on the wall clock, and on one that cannot be set but holds for a single boot. */
struct moment {
    int64_t unix_ms;
    uint32_t boot; /* 0 if unknown */
    int64_t uptime_ms;
};

static uint32_t add_file_to_checksum(uint32_t checksum, const char *path)
{
    unsigned char text[256];
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return checksum;
    ssize_t size = read(fd, text, sizeof text);
    close(fd);
    return size > 0 ? (uint32_t)crc32(checksum, text, (uInt)size) : checksum;
}

static struct moment current_moment(void)
{
    uint32_t boot = add_file_to_checksum(0, "/proc/sys/kernel/random/boot_id");

    /* A time namespace has an uptime of its own. */
    if (boot)
        boot = add_file_to_checksum(boot, "/proc/self/timens_offsets");
    return (struct moment){
        .unix_ms = (int64_t)(sb_clock_ns(CLOCK_REALTIME) / SB_NS_PER_MS),
        .boot = boot,
        .uptime_ms = (int64_t)(sb_clock_ns(CLOCK_BOOTTIME) / SB_NS_PER_MS),
    };
}

void sb_spool_make_name(uint64_t sequence, uint32_t unique, char out[SB_SPOOL_NAME_BYTES])
{
    struct moment now = current_moment();

    snprintf(out, SB_SPOOL_NAME_BYTES,
             "%010" PRIu64 "-%" PRId64 "-%08" PRIx32 "-%" PRId64 "-%08" PRIx32 SUFFIX, sequence,
             now.unix_ms, now.boot, now.uptime_ms, unique);
}

static bool parse_name(const char *name, uint64_t *sequence, struct moment *written)
{
    /* Keeps every sum of these times within 64 bits of nanoseconds. */
    const int64_t latest_ms = INT64_MAX / (int64_t)SB_NS_PER_MS / 2;
    int length = 0;

    sscanf(name, "%18" SCNu64 "-%18" SCNd64 "-%8" SCNx32 "-%18" SCNd64 "-%*8x" SUFFIX "%n",
           sequence, &written->unix_ms, &written->boot, &written->uptime_ms, &length);
    return length > 0 && name[length] == '\0' && name[0] != '-' && written->unix_ms >= 0 &&
           written->unix_ms < latest_ms && written->uptime_ms >= 0 &&
           written->uptime_ms < latest_ms;
}

static int64_t clock_step_ms(struct moment then, struct moment now)
{
    if (!now.boot || then.boot != now.boot || then.uptime_ms > now.uptime_ms)
        return 0;
    int64_t step_ms = (now.unix_ms - then.unix_ms) - (now.uptime_ms - then.uptime_ms);
    return llabs(step_ms) < SMALLEST_STEP_MS ? 0 : step_ms;
}

static struct sb_spool_entry describe(const char *name, const struct stat *status,
                                      struct moment now)
{
    struct sb_spool_entry entry = {
        .bytes = (uint64_t)status->st_size,
        .written_unix_ns = (int64_t)sb_timespec_to_ns(status->st_mtim),
    };
    struct moment written;
    uint64_t sequence;

    if (parse_name(name, &sequence, &written)) {
        entry.sequence = sequence;
        entry.clock_step_ns = clock_step_ms(written, now) * (int64_t)SB_NS_PER_MS;
        entry.written_unix_ns = written.unix_ms * (int64_t)SB_NS_PER_MS + entry.clock_step_ns;
    }
    return entry;
}

static bool is_profile_name(const char *name)
{
    size_t length = strlen(name), suffix_length = strlen(SUFFIX);

    return name[0] != '.' && length > suffix_length &&
           strcmp(name + length - suffix_length, SUFFIX) == 0;
}

static int compare_age(const void *left, const void *right)
{
    const struct sb_spool_entry *a = left, *b = right;

    if (a->sequence != b->sequence)
        return a->sequence < b->sequence ? -1 : 1;
    if (a->written_unix_ns != b->written_unix_ns)
        return a->written_unix_ns < b->written_unix_ns ? -1 : 1;
    return strcmp(a->name, b->name);
}

static int append_entries(DIR *stream, const char *directory, sb_spool_listing *listing)
{
    struct moment now = current_moment();

    for (const struct dirent *file; (file = readdir(stream));) {
        struct stat status;

        if (!is_profile_name(file->d_name) ||
            fstatat(dirfd(stream), file->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISREG(status.st_mode))
            continue;
        struct sb_spool_entry entry = describe(file->d_name, &status, now);
        if (SB_ARRAY_RESERVE(listing, 1) < 0 ||
            asprintf(&entry.path, "%s/%s", directory, file->d_name) < 0)
            return sb_fail_no_memory();
        entry.name = entry.path + strlen(directory) + 1;
        listing->items[listing->count++] = entry;
    }
    return 0;
}

int sb_spool_list(const char *directory, sb_spool_listing *listing)
{
    DIR *stream = opendir(directory);

    if (!stream)
        return sb_fail(errno, "cannot read the spool %s: %m", directory);
    int result = append_entries(stream, directory, listing);
    closedir(stream);
    if (listing->count > 1)
        qsort(listing->items, listing->count, sizeof *listing->items, compare_age);
    return result;
}

void sb_spool_listing_deinit(sb_spool_listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        free(listing->items[i].path);
    free(listing->items);
    *listing = (sb_spool_listing){ 0 };
}

void sb_spool_remove_notes(const struct sb_spool_entry *entry)
{
    static const char *const suffixes[] = { SB_SPOOL_PROGRESS_SUFFIX, SB_SPOOL_REASON_SUFFIX };

    for (size_t i = 0; i < SB_COUNT_OF(suffixes); i++) {
        char note[PATH_MAX];

        snprintf(note, sizeof note, "%s%s", entry->path, suffixes[i]);
        unlink(note);
    }
}

int sb_spool_remove(const struct sb_spool_entry *entry)
{
    int result = unlink(entry->path) == 0 ? 0 : -errno;

    if (result == 0 || result == -ENOENT)
        sb_spool_remove_notes(entry);
    return result;
}
