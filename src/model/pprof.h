/* The pprof format: the only one that stackbeat stores. */
#ifndef SB_MODEL_PPROF_H
#define SB_MODEL_PPROF_H

#include "model/profile.h"

/* Release with free(bytes.items). */
struct sb_bytes {
    unsigned char *items;
    size_t count, capacity;
};

/* Gzipped pprof, in memory. `raw_bytes` may be NULL; it receives the size before compression.
 * Failure: *out is untouched. */
int sb_pprof_encode(const struct sb_profile *profile, struct sb_bytes *out, size_t *raw_bytes);

/* Reads any valid pprof that is not compressed; model/read.h reads files.
 * Failure: -EINVAL names what is wrong with the data. */
int sb_pprof_decode(const void *bytes, size_t size, struct sb_profile **out);

#endif
