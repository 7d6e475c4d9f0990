/* The connection to a Pyroscope server, and what its answers mean for a profile. */
#ifndef SB_FLEET_BACKEND_H
#define SB_FLEET_BACKEND_H

#include "fleet/credentials.h"

#include <stddef.h>
#include <stdint.h>

struct sb_backend;

enum sb_backend_verdict {
    SB_VERDICT_ACCEPTED,
    SB_VERDICT_REFUSED,      /* this profile never will be accepted */
    SB_VERDICT_UNAVAILABLE,  /* down, slow or busy */
    SB_VERDICT_FAULT,        /* one that may concern this profile alone */
    SB_VERDICT_MISCONFIGURED /* no profile will be accepted until someone mends the set-up */
};

/* Checks the URL and the credentials, which must outlive the backend. Opens no connection. */
int sb_backend_create(const char *url, const struct sb_credentials *credentials,
                      uint64_t timeout_ns, struct sb_backend **out);
void sb_backend_destroy(struct sb_backend *backend);

/* Unless the request was accepted, sb_last_error() has the reason, with the server's own words.
 * `deadline_ns` is as in struct sb_http_request. `retry_after_ns` gets the pause that the server
 * asked for, or 0. */
enum sb_backend_verdict sb_backend_post(struct sb_backend *backend, const void *body, size_t size,
                                        const _Atomic uint64_t *deadline_ns,
                                        uint64_t *retry_after_ns);

#endif
