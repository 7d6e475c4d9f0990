/* Reads a profile in pprof or folded form, gzipped or not, told apart by its contents. */
#ifndef SB_MODEL_READ_H
#define SB_MODEL_READ_H

#include "model/profile.h"

/* One input may hold SB_READ_MAX_MIB, after decompression. Beyond SB_READ_ANY_RATIO_MIB it must
 * also be less than SB_READ_MAX_RATIO times its compressed size, which stops a bomb early. */
enum { SB_READ_MAX_MIB = 2048, SB_READ_ANY_RATIO_MIB = 256, SB_READ_MAX_RATIO = 300 };

/* The profile has at least one sample type.
 * Failure: -EINVAL or -EOVERFLOW for bad data, -EFBIG past a limit, or -ENOMEM. */
int sb_profile_read_bytes(const void *bytes, size_t size, struct sb_profile **out);

/* "-" is standard input. Failure: as above, or that of reading; the sentence names the file. */
int sb_profile_read_file(const char *path, struct sb_profile **out);

/* Reads folded text that has no byte order mark. Its weights become samples/count. */
int sb_folded_decode(const char *text, size_t length, struct sb_profile **out);

#endif
