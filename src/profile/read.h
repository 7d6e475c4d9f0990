/* Reads a profile in pprof or folded form, gzipped or not, told apart by its contents. */
#ifndef SB_PROFILE_READ_H
#define SB_PROFILE_READ_H

#include "profile/profile.h"

/* The most that one input may hold, after decompression. */
#define SB_READ_MAX_BYTES ((size_t)2 << 30)

/* Failure: -EINVAL for bad data, -EFBIG past the limit, or -ENOMEM. */
int sb_profile_read_bytes(const void *bytes, size_t size, struct sb_profile **out);

/* "-" is standard input. Failure: as above, or the error of reading; the sentence names the file.
 */
int sb_profile_read_file(const char *path, struct sb_profile **out);

#endif
