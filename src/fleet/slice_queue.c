#include "fleet/slice_queue.h"

#include "model/profile.h"

#include <stdlib.h>
#include <string.h>

/* In table entries, of some 50 bytes each. */
enum {
    EMPTY_SLICE_LOAD = 1000,
    MAX_LOAD = 400 * 1000,
};

static size_t load_of(const struct sb_slice *slice)
{
    const struct sb_profile *profile = sb_builder_profile(slice->builder);

    return EMPTY_SLICE_LOAD + profile->samples.count + profile->stacks.count +
           profile->locations.count + profile->strings.count;
}

void sb_slice_queue_init(struct sb_slice_queue *queue)
{
    *queue = (struct sb_slice_queue){ .mutex = PTHREAD_MUTEX_INITIALIZER,
                                      .changed = PTHREAD_COND_INITIALIZER };
}

void sb_slice_queue_deinit(struct sb_slice_queue *queue)
{
    for (size_t i = 0; i < queue->slices.count; i++)
        sb_builder_destroy(queue->slices.items[i].builder);
    free(queue->slices.items);
}

bool sb_slice_queue_put(struct sb_slice_queue *queue, struct sb_slice slice)
{
    pthread_mutex_lock(&queue->mutex);
    bool added = queue->load < MAX_LOAD && SB_ARRAY_PUSH(&queue->slices, slice) == 0;
    if (added)
        queue->load += load_of(&slice);
    pthread_mutex_unlock(&queue->mutex);
    pthread_cond_signal(&queue->changed);
    return added;
}

bool sb_slice_queue_take(struct sb_slice_queue *queue, struct sb_slice *out)
{
    pthread_mutex_lock(&queue->mutex);
    while (queue->slices.count == 0 && !queue->closed)
        pthread_cond_wait(&queue->changed, &queue->mutex);
    bool taken = queue->slices.count > 0;
    if (taken) {
        *out = queue->slices.items[0];
        queue->load -= load_of(out);
        memmove(queue->slices.items, queue->slices.items + 1,
                --queue->slices.count * sizeof *queue->slices.items);
    }
    pthread_mutex_unlock(&queue->mutex);
    return taken;
}

void sb_slice_queue_close(struct sb_slice_queue *queue)
{
    pthread_mutex_lock(&queue->mutex);
    queue->closed = true;
    pthread_mutex_unlock(&queue->mutex);
    pthread_cond_signal(&queue->changed);
}
