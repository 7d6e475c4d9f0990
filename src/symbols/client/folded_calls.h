/* Where identical functions were folded into one, the debug information of a call says which of
 * them was meant. */
#ifndef SB_SYMBOLS_CLIENT_FOLDED_CALLS_H
#define SB_SYMBOLS_CLIENT_FOLDED_CALLS_H

#include "model/profile.h"

#define SB_CALLEE_UNKNOWN UINT32_MAX

/* Returns an array by location, to be freed: SB_CALLEE_UNKNOWN for those that call folded code, and
 * 0 for the others. `*out` is NULL if there is no such call. Failure: -ENOMEM. */
int sb_find_folded_calls(const struct sb_profile *profile, uint32_t **out);

/* Renames the frames of folded code by `callees`, which by now holds the function that each of
 * those locations calls, where that is known. Failure: -ENOMEM. */
int sb_name_folded_calls(struct sb_profile *profile, const uint32_t *callees);

#endif
