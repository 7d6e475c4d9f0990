#include "library/options.h"

#include "base/error.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_OPTIONS_BYTES = 4096 };

int sb_options_copy(void *to, size_t to_bytes, const void *from, size_t from_bytes,
                    const char *what)
{
    memset(to, 0, to_bytes);
    if (!from)
        return sb_fail_null(what);
    if (from_bytes < sizeof(uint64_t) || from_bytes > MAX_OPTIONS_BYTES)
        return sb_fail(EINVAL, "set the `size` of %s to its sizeof", what);
    for (size_t i = to_bytes; i < from_bytes; i++)
        if (((const unsigned char *)from)[i] != 0)
            return sb_fail(E2BIG, "a field of %s needs a later version of stackbeat", what);
    memcpy(to, from, SB_MIN(to_bytes, from_bytes));
    return 0;
}
