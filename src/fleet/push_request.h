/* The body of a request to Pyroscope's Push API. */
#ifndef SB_FLEET_PUSH_REQUEST_H
#define SB_FLEET_PUSH_REQUEST_H

#include "fleet/series.h"
#include "model/pprof.h"

#define SB_PUSH_PATH "/push.v1.PusherService/Push"
#define SB_PUSH_CONTENT_TYPE "application/proto"

/* One series with one profile. */
int sb_push_request_encode(const struct sb_series *series, const struct sb_bytes *pprof,
                           struct sb_bytes *out);

#endif
