/* What callers hand in: sized structs. */
#ifndef SB_LIBRARY_OPTIONS_H
#define SB_LIBRARY_OPTIONS_H

#include "base/array.h"
#include "base/error.h"

#include <stackbeat/metadata.h>

/* Copies the sized struct at `from` to `to`, with zeros for the fields that the caller's header
 * did not have. `what` names it in errors.
 * Failure: -EINVAL if it is NULL or has no size; -E2BIG if it sets fields of a later version. */
#define SB_OPTIONS_COPY(to, from, what) \
    sb_options_copy(to, sizeof *(to), from, (from) ? (from)->size : 0, what)
int sb_options_copy(void *to, size_t to_bytes, const void *from, size_t from_bytes,
                    const char *what);

#endif
