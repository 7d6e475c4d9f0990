/* Output files that appear whole or not at all.
 *
 * A regular file is written as ".NAME.XXXXXXXX.tmp" in its folder and then renamed. A symbolic link
 * is followed and stays a link. A device, a FIFO or an open descriptor such as /dev/stdout is
 * written in place, as is a file that the system does not let us replace. */
#ifndef SB_BASE_ATOMIC_FILE_H
#define SB_BASE_ATOMIC_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

enum { SB_FILE_SHARED = 0666, SB_FILE_PRIVATE = 0600 };

struct sb_atomic_file {
    int fd; /* write to this */
    char *path;
    char *temporary_path; /* NULL when writing in place */
};

/* Says whether `path` could be written now. Changes nothing, and does not open a FIFO. */
int sb_atomic_file_check(const char *path);

/* The umask applies to `mode`. A file that is replaced keeps its permissions, within `mode`.
 * After success, call either sb_atomic_file_commit() or sb_atomic_file_discard(). */
int sb_atomic_file_open(struct sb_atomic_file *file, const char *path, mode_t mode);

/* Writes all the bytes. A closed pipe or the file size limit is an error, never a signal. */
int sb_atomic_file_append(struct sb_atomic_file *file, const void *bytes, size_t size);

/* Puts the file in place and releases `file`. If `durable`, its contents reach the disk first.
 * Failure: whatever was at the path is still there. */
int sb_atomic_file_commit(struct sb_atomic_file *file, bool durable);

void sb_atomic_file_discard(struct sb_atomic_file *file);

/* Opens, appends and commits. */
int sb_atomic_file_write(const char *path, mode_t mode, bool durable, const void *bytes,
                         size_t size);

#endif
