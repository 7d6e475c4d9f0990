/* Whatever the reader accepts from a spool must be safe to turn into requests. */
#include "fleet/pyroscope.h"
#include "model/read.h"

#include <errno.h>
#include <stdlib.h>

static int count_request(void *count, const void *body, size_t size)
{
    if (!body || size == 0)
        abort();
    ++*(size_t *)count;
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t requests = 0;
    struct sb_pyroscope pyroscope = {
        .policy = { .service = "fuzz", .hostname = "host" },
        .send = count_request,
        .context = &requests,
    };
    struct sb_profile *profile;

    if (sb_profile_read_bytes(data, size, &profile) < 0)
        return 0;
    int result = sb_pyroscope_send(&pyroscope, profile, 0);
    if (result == 0 ? requests == 0 : result != -EINVAL)
        abort();
    sb_profile_destroy(profile);
    return 0;
}
