/* Turns the ring's wake-ups, which are a futex, into a descriptor that the recorder can poll. */
#ifndef SB_RECORD_RING_BELL_H
#define SB_RECORD_RING_BELL_H

#include "capture/ring.h"

#include <pthread.h>

struct sb_ring_bell {
    const struct sb_ring *ring;
    int descriptor; /* an eventfd; -1 until started */
    _Atomic bool stopping;
    pthread_t thread;
};

int sb_ring_bell_init(struct sb_ring_bell *bell, const struct sb_ring *ring);
void sb_ring_bell_deinit(struct sb_ring_bell *bell);

/* Makes the descriptor unreadable until the next wake-up. */
void sb_ring_bell_silence(const struct sb_ring_bell *bell);

#endif
