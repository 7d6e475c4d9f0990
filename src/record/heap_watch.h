/* The heap's ledger as the command keeps it: it learns when processes end, and which of them have
 * blocks that cannot be seen. */
#ifndef SB_RECORD_HEAP_WATCH_H
#define SB_RECORD_HEAP_WATCH_H

#include "engine/heap_ledger.h"
#include "record/recorder.h"

struct sb_heap_departure {
    uint64_t key;
    uint64_t time_ns;
    bool is_replaced;
};

/* The recording does not free it, as it must outlive the other tasks. */
struct sb_heap_watch {
    struct sb_source source;
    struct sb_heap_ledger *ledger;
    struct sb_recording *recording;
    bool has_windows;
    uint64_t chosen_interval_bytes;
    SB_ARRAY(struct sb_heap_departure) departures;
    SB_ARRAY(uint32_t) searched; /* hashes of executables */
};

/* Sets the recorder's `heap`. The interval is 0 unless the user chose it. */
int sb_heap_watch_add(struct sb_recorder *recorder, bool has_windows, uint64_t interval_bytes);
void sb_heap_watch_destroy(struct sb_heap_watch *watch);

/* Adds the heap samples of the window that ends to its profile. */
int sb_heap_watch_close_window(struct sb_heap_watch *watch, struct sb_builder *builder,
                               uint64_t end_ns);

#endif
