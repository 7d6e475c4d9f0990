/* Carries finished slices from the recorder, which must never wait, to the thread that stores them.
 */
#ifndef SB_FLEET_SLICE_QUEUE_H
#define SB_FLEET_SLICE_QUEUE_H

#include "base/array.h"
#include "engine/builder.h"

#include <pthread.h>

/* The recording between two cuts. A window is one slice, unless a client of the server cut it. */
struct sb_slice {
    struct sb_builder *builder; /* finished and named; owned by whoever holds the slice */
    uint64_t start_ns, end_ns;  /* monotonic */
    uint64_t window;            /* counted from 1; 0 between the windows of a duty cycle */
    bool ends_window;
};

struct sb_slice_queue {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    SB_ARRAY(struct sb_slice) slices;
    size_t load; /* a measure of the memory that they hold */
    bool closed;
};

void sb_slice_queue_init(struct sb_slice_queue *queue);
void sb_slice_queue_deinit(struct sb_slice_queue *queue);

/* Returns false, and leaves the slice to the caller, if the queue is full. */
bool sb_slice_queue_put(struct sb_slice_queue *queue, struct sb_slice slice);

/* Waits for a slice. Returns false once the queue is closed and empty. */
bool sb_slice_queue_take(struct sb_slice_queue *queue, struct sb_slice *out);

void sb_slice_queue_close(struct sb_slice_queue *queue);

#endif
