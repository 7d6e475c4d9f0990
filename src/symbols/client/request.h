/* Fills in requests for the reader. */
#ifndef SB_SYMBOLS_CLIENT_REQUEST_H
#define SB_SYMBOLS_CLIENT_REQUEST_H

#include "model/profile.h"
#include "symbols/reader/protocol.h"

/* About 1 to SB_REQUEST_MAX_PLACES locations of one mapping. */
void sb_request_locations(struct sb_name_request *request, const struct sb_profile *profile,
                          const uint32_t *locations, size_t count);

/* To load the C library that this process uses. Returns false if that cannot be identified. */
bool sb_request_own_libc(struct sb_name_request *request);

#endif
