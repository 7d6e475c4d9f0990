#include "fleet/claim.h"

#include "base/atomic_file.h"
#include "base/error.h"
#include "model/read.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

struct claim_path {
    char text[PATH_MAX];
};

static struct claim_path progress_path(const struct sb_spool_entry *entry)
{
    struct claim_path path;

    snprintf(path.text, sizeof path.text, "%s" SB_SPOOL_PROGRESS_SUFFIX, entry->path);
    return path;
}

static struct claim_path with_suffix(const struct claim_path *path, const char *suffix)
{
    struct claim_path longer;

    snprintf(longer.text, sizeof longer.text, "%.*s%s", PATH_MAX - 16, path->text, suffix);
    return longer;
}

/* Moves the file to a folder of its spool. A name that is taken there gets a number in front. */
static int move_to(const struct sb_spool_entry *entry, const char *folder, struct claim_path *out)
{
    int length = snprintf(out->text, sizeof out->text, "%.*s%s/", (int)(entry->name - entry->path),
                          entry->path, folder);

    if (length >= PATH_MAX)
        return sb_fail(ENAMETOOLONG, "cannot move %s to %s: the path is too long", entry->path,
                       folder);
    mkdir(out->text, 0700);
    snprintf(out->text + length, sizeof out->text - (size_t)length, "%s", entry->name);
    for (unsigned number = 2; access(out->text, F_OK) == 0; number++)
        snprintf(out->text + length, sizeof out->text - (size_t)length, "%u.%s", number,
                 entry->name);
    if (rename(entry->path, out->text) != 0)
        return sb_fail(errno, "cannot move %s to %s: %m", entry->path, folder);
    return 0;
}

/* The count is the target of a symbolic link: that is made in one step and needs no data block. */
static size_t load_progress(const struct sb_spool_entry *entry)
{
    char text[24] = "";

    if (readlink(progress_path(entry).text, text, sizeof text - 1) < 0)
        return 0;
    return strtoul(text, NULL, 10);
}

void sb_claim_save_progress(const struct sb_claim *claim)
{
    struct claim_path path = progress_path(claim->entry);
    char text[24];

    /* If this fails, or a kill comes in between, some parts are sent twice and none is lost. */
    snprintf(text, sizeof text, "%zu", claim->parts_sent);
    unlink(path.text);
    (void)!symlink(text, path.text);
}

int sb_claim_take(struct sb_claim *claim, const struct sb_spool_entry *entry)
{
    int fd = open(entry->path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);

    if (fd < 0)
        return sb_fail(errno, "cannot read %s: %m", entry->path);
    /* The previous holder may have dealt with the file between our open and our lock. */
    if ((flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
        access(entry->path, F_OK) != 0) {
        close(fd);
        return -ENOENT;
    }
    *claim = (struct sb_claim){ entry, fd, load_progress(entry) };
    return 0;
}

void sb_claim_release(struct sb_claim *claim)
{
    flock(claim->fd, LOCK_UN);
    close(claim->fd);
}

int sb_claim_read(const struct sb_claim *claim, struct sb_profile **out)
{
    int result = sb_profile_read_file(claim->entry->path, out);

    if (result < 0)
        return result;
    int64_t *start_unix_ns = &(*out)->start_unix_ns;
    if (*start_unix_ns == 0 ||
        __builtin_add_overflow(*start_unix_ns, claim->entry->clock_step_ns, start_unix_ns))
        *start_unix_ns = claim->entry->written_unix_ns;
    return 0;
}

int sb_claim_retire(const struct sb_claim *claim)
{
    const struct sb_spool_entry *entry = claim->entry;
    struct claim_path kept;

    if (entry->sequence == 0) {
        int result = move_to(entry, SB_SPOOL_UPLOADED, &kept);

        if (result == 0)
            sb_spool_remove_notes(entry);
        return result;
    }
    int result = sb_spool_remove(entry);
    if (result < 0 && result != -ENOENT)
        return sb_fail(-result, "cannot remove %s: %s", entry->path, strerror(-result));
    return 0;
}

int sb_claim_set_aside(const struct sb_claim *claim, const char *reason)
{
    const struct sb_spool_entry *entry = claim->entry;
    struct claim_path moved;
    int result = move_to(entry, SB_SPOOL_REFUSED, &moved);

    if (result < 0)
        return result;
    rename(progress_path(entry).text, with_suffix(&moved, SB_SPOOL_PROGRESS_SUFFIX).text);
    /* Its reason from an earlier refusal, if any, is out of date. */
    sb_spool_remove_notes(entry);
    /* On a full disk the reason is only in the uploader's messages. */
    sb_atomic_file_write(with_suffix(&moved, SB_SPOOL_REASON_SUFFIX).text, SB_FILE_PRIVATE, false,
                         reason, strlen(reason));
    return 0;
}
