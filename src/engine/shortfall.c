#include "engine/shortfall.h"

enum { MAX_STEPS = 1024 };

void sb_shortfall_note(sb_shortfall *shortfall, uint64_t time_ns, uint64_t used_ns,
                       uint64_t covered_ns)
{
    struct sb_shortfall_step step = { time_ns, used_ns - SB_MIN(used_ns, covered_ns) };

    while (shortfall->count > 0 && sb_shortfall_ns(shortfall) >= step.missing_ns)
        step.time_ns = shortfall->items[--shortfall->count].time_ns;
    if (shortfall->count == MAX_STEPS) {
        for (size_t i = 0; i < MAX_STEPS / 2; i++)
            shortfall->items[i] = shortfall->items[2 * i + 1];
        shortfall->count /= 2;
    }
    if (step.missing_ns > 0 && SB_ARRAY_PUSH(shortfall, step) < 0 && shortfall->count > 0)
        shortfall->items[shortfall->count - 1] = step;
}
