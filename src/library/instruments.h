/* The buffers and the view of the loader that all collections share. They last as long as the
 * sampling thread, and are its alone. */
#ifndef SB_LIBRARY_INSTRUMENTS_H
#define SB_LIBRARY_INSTRUMENTS_H

#include "capture/blocked_memory.h"
#include "capture/ring.h"
#include "library/capture_hooks.h"
#include "library/loader_view.h"

struct sb_instruments {
    struct sb_ring ring;           /* for running threads */
    struct sb_stack_reader reader; /* for blocked ones */
    struct sb_loader_view loader;
    uint32_t own_tid;
    bool copied_deep_stack, needs_trim;
    _Alignas(8) unsigned char captured[SB_CAPTURED_MAX_BYTES]; /* a blocked thread's extra bytes */
};

/* Returns NULL if memory is short. */
struct sb_instruments *sb_instruments_create(void);
void sb_instruments_destroy(struct sb_instruments *instruments);

/* Gives back the memory that deep stacks took, if none has come since the last call. */
void sb_instruments_trim(struct sb_instruments *instruments);

#endif
