/* Auxiliary unwinders are code in the program, which the recorder cannot call. So under `record`, a
 * library that has some walks the agent's samples itself, and sends the frames on. */
#ifndef SB_ENGINE_RELAY_H
#define SB_ENGINE_RELAY_H

#include "engine/recording.h"

typedef SB_ARRAY(unsigned char) sb_relay_bytes;

/* Replaces the contents of `out` with the bytes of an SB_MESSAGE_WALKED. The sample needs places.
 */
int sb_relay_encode(const struct sb_walked_sample *sample, sb_relay_bytes *out);

/* Adds the sample of such a message, which may be corrupt but no longer changes. */
int sb_relay_add(struct sb_recording *recording, struct sb_process *process, const void *bytes,
                 size_t size_bytes, uint64_t max_weight_ns);

#endif
