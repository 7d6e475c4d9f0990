/* How far samples have fallen short of the kernel's account of CPU time, and since when.
 *
 * Samples that come later can make up for a shortfall, so none is declared until a window closes.
 * What counts at each moment is the least that the shortfall has been since. */
#ifndef SB_ENGINE_SHORTFALL_H
#define SB_ENGINE_SHORTFALL_H

#include "base/array.h"

#include <stdint.h>

struct sb_shortfall_step {
    uint64_t time_ns, missing_ns; /* both ascend */
};

/* A zeroed one is empty; free `items`. */
typedef SB_ARRAY(struct sb_shortfall_step) sb_shortfall;

void sb_shortfall_note(sb_shortfall *shortfall, uint64_t time_ns, uint64_t used_ns,
                       uint64_t covered_ns);

static inline uint64_t sb_shortfall_ns(const sb_shortfall *shortfall)
{
    return shortfall->count ? shortfall->items[shortfall->count - 1].missing_ns : 0;
}

#endif
