/* The files of a spool, and what their names say. */
#ifndef SB_SPOOL_SPOOL_LISTING_H
#define SB_SPOOL_SPOOL_LISTING_H

#include "base/array.h"

#include <stdint.h>

/* The subdirectory for profiles that a backend refused, each with its reason beside it. */
#define SB_SPOOL_REFUSED "refused"
#define SB_SPOOL_REASON_SUFFIX ".reason"
/* The subdirectory for profiles that someone else put there, once they have been sent. */
#define SB_SPOOL_UPLOADED "uploaded"
/* Beside a profile that is sent in parts: how many of them have been accepted. */
#define SB_SPOOL_PROGRESS_SUFFIX ".sent"

enum { SB_SPOOL_NAME_BYTES = 128 };

struct sb_spool_entry {
    char *path;
    const char *name;  /* the last part of `path` */
    uint64_t sequence; /* order of writing, from 1; 0 for a profile that someone else put there */
    uint64_t bytes;
    /* When the file was written, which is when its window ended, on the wall clock as it is now. */
    int64_t written_unix_ns;
    /* How far the wall clock has been stepped since then: add it to the profile's start time. */
    int64_t clock_step_ns;
};

typedef SB_ARRAY(struct sb_spool_entry) sb_spool_listing;

/* Appends the *.pb.gz files of a directory and sorts the listing, oldest first. Any of them may be
 * gone by the time it is opened (ENOENT), dropped by a writer or sent by an uploader.
 * Release the listing with sb_spool_listing_deinit(), even after a failure. */
int sb_spool_list(const char *directory, sb_spool_listing *listing);
void sb_spool_listing_deinit(sb_spool_listing *listing);

/* Removes a profile and the notes beside it. Failure: the negative errno, with no sentence. */
int sb_spool_remove(const struct sb_spool_entry *entry);
void sb_spool_remove_notes(const struct sb_spool_entry *entry);

/* The name for a file that is written now. `unique` tells simultaneous writers apart. */
void sb_spool_make_name(uint64_t sequence, uint32_t unique, char out[SB_SPOOL_NAME_BYTES]);

#endif
