/* The spool: a directory of finished profiles, one file each, shared by any number of processes.
 * A file appears whole or not at all, and only its owner can read it. */
#ifndef SB_SPOOL_SPOOL_H
#define SB_SPOOL_SPOOL_H

#include <stddef.h>
#include <stdint.h>

#define SB_SPOOL_DEFAULT_CAP_BYTES (UINT64_C(256) << 20)
#define SB_SPOOL_MIN_CAP_BYTES (UINT64_C(64) << 10)

/* Holds no descriptor and no lock between calls, so it survives fork, chdir and close_range. */
struct sb_spool {
    char *directory; /* absolute */
    uint64_t cap_bytes;
};

/* Profiles that the spool has lost since it was made, over all its writers. */
struct sb_spool_losses {
    uint64_t dropped;   /* the oldest, removed to stay under the cap */
    uint64_t unwritten; /* never stored: the disk was full, for example */
};

/* Makes the directory if need be, and removes what killed writers left in it.
 * A cap of 0 selects the default. */
int sb_spool_init(struct sb_spool *spool, const char *directory, uint64_t cap_bytes);
void sb_spool_deinit(struct sb_spool *spool);

/* Stores a gzipped pprof profile, and drops the oldest ones if the cap requires it.
 * Context: any thread that may wait for the disk.
 * Failure: the profile is counted as unwritten, and no stored one is touched. */
int sb_spool_write(const struct sb_spool *spool, const void *bytes, size_t size);

/* Counts profiles that were given up before they reached sb_spool_write(). */
void sb_spool_count_unwritten(const struct sb_spool *spool, uint64_t count);

/* Removes the directory, unless it holds a profile. */
void sb_spool_remove_empty(const struct sb_spool *spool);

/* All zero if `directory` is not a spool. */
struct sb_spool_losses sb_spool_losses(const char *directory);

#endif
