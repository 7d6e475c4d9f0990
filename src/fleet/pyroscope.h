/* Turns a profile into requests that a Pyroscope server with default limits accepts. */
#ifndef SB_FLEET_PYROSCOPE_H
#define SB_FLEET_PYROSCOPE_H

#include "fleet/series.h"

/* Zero what follows `context`, and keep it from one profile to the next. */
struct sb_pyroscope {
    struct sb_series_policy policy;
    /* Returns 0 if the request was accepted. Anything else ends the profile, and is passed on. */
    int (*send)(void *context, const void *body, size_t size);
    void *context;

    /* Pyroscope takes two profiles of one series and one millisecond for replicas, and shows only
     * one. The parts of a profile, and workers that were forked together, would be lost to that. */
    int64_t used_ms[256];
    size_t used_count;
};

/* Sends the profile as one or more requests, leaving out the first `parts_to_skip`. The same
 * profile and policy always give the same parts.
 * Failure: -EINVAL if Pyroscope cannot take this profile, -ENOMEM, or the result of `send`. */
int sb_pyroscope_send(struct sb_pyroscope *pyroscope, const struct sb_profile *profile,
                      size_t parts_to_skip);

#endif
