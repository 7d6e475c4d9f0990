#include "library/instruments.h"

#include <stdlib.h>

struct sb_instruments *sb_instruments_create(void)
{
    struct sb_instruments *instruments = calloc(1, sizeof *instruments);

    if (!instruments || sb_ring_init(&instruments->ring) < 0) {
        free(instruments);
        return NULL;
    }
    sb_stack_reader_init(&instruments->reader, 0);
    return instruments;
}

void sb_instruments_destroy(struct sb_instruments *instruments)
{
    sb_ring_deinit(&instruments->ring);
    sb_stack_reader_deinit(&instruments->reader);
    sb_loader_view_deinit(&instruments->loader);
    free(instruments);
}

void sb_instruments_trim(struct sb_instruments *instruments)
{
    if (instruments->copied_deep_stack) {
        instruments->copied_deep_stack = false;
        instruments->needs_trim = true;
    } else if (instruments->needs_trim) {
        instruments->needs_trim = false;
        sb_ring_trim(&instruments->ring);
        sb_stack_reader_deinit(&instruments->reader);
        sb_stack_reader_init(&instruments->reader, 0);
    }
}
