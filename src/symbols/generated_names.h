/* Names the frames of generated code in a finished profile. Fit to run inside any host. */
#ifndef SB_SYMBOLS_GENERATED_NAMES_H
#define SB_SYMBOLS_GENERATED_NAMES_H

#include "model/profile.h"

struct sb_jit;

/* Gives each sample the names that held in its process at its time. `start_ns` is the profile's
 * start on CLOCK_MONOTONIC. Later calls must be for later profiles.
 * Failure: -ENOMEM; the profile stays valid. */
int sb_name_generated_code(struct sb_profile *profile, struct sb_jit *jit, uint64_t start_ns);

#endif
