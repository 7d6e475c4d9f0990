#include "base/atomic_file.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/hash_index.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINKS = 40, MAX_NAME_ATTEMPTS = 100, COPY_BYTES = 1 << 30 };

/* What a path leads to, once its symbolic links are followed. */
struct destination {
    char path[PATH_MAX];
    int descriptor; /* the open descriptor that the path names, or -1 */
    bool exists;
    struct stat status;
};

static int fail_to_write(const char *path, int error)
{
    return sb_fail(error, "cannot write %s: %s", path, strerror(error));
}

static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? (int)(slash - path) + 1 : 0;
}

/* Opening such a path anew would lose the position in a redirected file, and fails on a socket. */
static int named_descriptor(const char *path)
{
    static const char *const folders[] = { "/dev/fd/", "/proc/self/fd/" };

    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        if (!strncmp(path, folders[i], strlen(folders[i]))) {
            const char *digits = path + strlen(folders[i]);
            char *end;
            long number = strtol(digits, &end, 10);

            return end > digits && !*end && number >= 0 && number <= INT_MAX ? (int)number : -1;
        }
    }
    return -1;
}

/* Returns a positive errno. Unlike realpath(), this follows a link whose target is yet to exist. */
static int find_destination(const char *path, struct destination *out)
{
    if (!*path)
        return ENOENT;
    if (snprintf(out->path, sizeof out->path, "%s", path) >= PATH_MAX)
        return ENAMETOOLONG;
    /* The kernel decides first whether these links may be followed (fs.protected_symlinks). */
    out->exists = stat(path, &out->status) == 0;
    if (!out->exists && errno != ENOENT)
        return errno;
    for (int links = 0; links < MAX_LINKS; links++) {
        char target[PATH_MAX];
        ssize_t length;
        int kept;

        out->descriptor = named_descriptor(out->path);
        if (out->descriptor >= 0)
            return 0;
        length = readlink(out->path, target, sizeof target);
        if (length <= 0)
            return 0;
        kept = target[0] == '/' ? 0 : folder_length(out->path);
        if (kept + length >= PATH_MAX)
            return ENAMETOOLONG;
        *(char *)mempcpy(out->path + kept, target, (size_t)length) = '\0';
    }
    return ELOOP;
}

/* Returns a positive errno. */
static int find_writable_destination(const char *path, struct destination *out)
{
    int error = find_destination(path, out);

    if (error)
        return error;
    if (out->descriptor >= 0) {
        int flags = fcntl(out->descriptor, F_GETFL);

        return flags < 0 || (flags & O_ACCMODE) == O_RDONLY ? EBADF : 0;
    }
    if (!out->exists)
        return 0;
    if (S_ISDIR(out->status.st_mode))
        return EISDIR;
    return access(path, W_OK) ? errno : 0;
}

static bool is_written_in_place(const struct destination *destination)
{
    return destination->descriptor >= 0 ||
           (destination->exists && !S_ISREG(destination->status.st_mode));
}

/* Returns a positive errno. mkstemp() would not apply the umask. */
static int create_temporary(struct sb_atomic_file *file, const struct destination *destination,
                            mode_t mode)
{
    const char *path = destination->path;
    int folder = folder_length(path);

    for (int attempt = 0; attempt < MAX_NAME_ATTEMPTS; attempt++) {
        char name[PATH_MAX];

        if (snprintf(name, sizeof name, "%.*s.%.200s.%08x.tmp", folder, path, path + folder,
                     sb_hash_pair(sb_now_ns(), (uint64_t)getpid())) >= PATH_MAX)
            return ENAMETOOLONG;
        if (destination->exists)
            mode &= destination->status.st_mode;
        file->fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (file->fd < 0 && errno == EEXIST)
            continue;
        if (file->fd < 0)
            return errno;
        if (destination->exists)
            fchmod(file->fd, mode);
        file->temporary_path = strdup(name);
        if (!file->temporary_path)
            unlink(name);
        return file->temporary_path ? 0 : ENOMEM;
    }
    return EEXIST;
}

int sb_atomic_file_check(const char *path)
{
    struct sb_atomic_file trial = { .fd = -1 };
    struct destination destination;
    int error = find_writable_destination(path, &destination);

    if (!error && !is_written_in_place(&destination))
        error = create_temporary(&trial, &destination, SB_FILE_PRIVATE);
    sb_atomic_file_discard(&trial);
    return error ? fail_to_write(path, error) : 0;
}

int sb_atomic_file_open(struct sb_atomic_file *file, const char *path, mode_t mode)
{
    struct destination destination;
    int error = find_writable_destination(path, &destination);

    *file = (struct sb_atomic_file){ .fd = -1 };
    if (error)
        return fail_to_write(path, error);
    if (is_written_in_place(&destination)) {
        file->fd = destination.descriptor >= 0 ? fcntl(destination.descriptor, F_DUPFD_CLOEXEC, 0)
                                               : open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
        error = file->fd < 0 ? errno : 0;
    } else {
        error = create_temporary(file, &destination, mode);
        path = destination.path;
    }
    if (!error && !(file->path = strdup(path)))
        error = ENOMEM;
    if (error)
        sb_atomic_file_discard(file);
    return error ? fail_to_write(path, error) : 0;
}

/* Returns a positive errno. */
static int write_all(int fd, const char *bytes, size_t size)
{
    while (size) {
        ssize_t written = write(fd, bytes, size);

        if (written < 0 && errno != EINTR)
            return errno;
        if (written > 0) {
            bytes += written;
            size -= (size_t)written;
        }
    }
    return 0;
}

int sb_atomic_file_append(struct sb_atomic_file *file, const void *bytes, size_t size)
{
    sigset_t signals, previous;
    int error;

    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &signals, &previous);
    error = write_all(file->fd, bytes, size);
    if (error == EPIPE || error == EFBIG) {
        /* Take the signal that the write raised, which would kill the host. */
        sigdelset(&signals, error == EPIPE ? SIGXFSZ : SIGPIPE);
        sigtimedwait(&signals, NULL, &(struct timespec){ 0 });
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return error ? fail_to_write(file->path, error) : 0;
}

/* Returns a positive errno. */
static int copy_over(const char *from_path, const char *to_path)
{
    int from = open(from_path, O_RDONLY | O_CLOEXEC);
    int to = from < 0 ? -1 : open(to_path, O_WRONLY | O_TRUNC | O_NOFOLLOW | O_CLOEXEC);
    ssize_t copied = -1;
    int error;

    while (to >= 0 && (copied = sendfile(to, from, NULL, COPY_BYTES)) > 0)
        continue;
    error = copied ? errno : 0;
    if (to >= 0)
        close(to);
    if (from >= 0)
        close(from);
    return error;
}

/* Returns a positive errno. Two kinds of file can be written but not replaced: one that is mounted
 * into a container, and another user's in a folder such as /tmp. */
static int put_in_place(struct sb_atomic_file *file)
{
    if (rename(file->temporary_path, file->path))
        return errno == EBUSY || errno == EPERM ? copy_over(file->temporary_path, file->path)
                                                : errno;
    free(file->temporary_path);
    file->temporary_path = NULL;
    return 0;
}

int sb_atomic_file_commit(struct sb_atomic_file *file, bool durable)
{
    int error = durable && file->temporary_path && fsync(file->fd) ? errno : 0;

    if (close(file->fd) && errno != EINTR && !error)
        error = errno;
    file->fd = -1;
    if (!error && file->temporary_path)
        error = put_in_place(file);
    if (error)
        error = fail_to_write(file->path, error);
    sb_atomic_file_discard(file);
    return error;
}

void sb_atomic_file_discard(struct sb_atomic_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    if (file->temporary_path)
        unlink(file->temporary_path);
    free(file->temporary_path);
    free(file->path);
    *file = (struct sb_atomic_file){ .fd = -1 };
}

int sb_atomic_file_write(const char *path, mode_t mode, bool durable, const void *bytes,
                         size_t size)
{
    struct sb_atomic_file file;
    int error = sb_atomic_file_open(&file, path, mode);

    if (error)
        return error;
    error = sb_atomic_file_append(&file, bytes, size);
    if (error) {
        sb_atomic_file_discard(&file);
        return error;
    }
    return sb_atomic_file_commit(&file, durable);
}
