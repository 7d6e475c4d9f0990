#include "engine/heap_queue.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_WAITING_ITEMS = 1 << 12 };

void sb_heap_queue_deinit(struct sb_heap_queue *queue)
{
    free(queue->events.items);
    free(queue->items.items);
}

/* Events come only roughly in order. These two rise with the index, and so can be searched. */
struct bounds {
    uint64_t *latest_so_far_ns, *earliest_to_come_ns;
};

static void find_bounds(const struct sb_heap_queue *queue, struct bounds out)
{
    const struct sb_heap_event *events = queue->events.items;
    uint64_t latest_ns = 0, earliest_ns = UINT64_MAX;

    for (size_t i = 0, back = queue->events.count; back-- > 0; i++) {
        out.latest_so_far_ns[i] = latest_ns = SB_MAX(latest_ns, events[i].block.time_ns);
        out.earliest_to_come_ns[back] = earliest_ns =
            SB_MIN(earliest_ns, events[back].block.time_ns);
    }
}

static size_t count_below(const uint64_t *rising, size_t count, uint64_t limit)
{
    size_t low = 0;

    while (low < count) {
        size_t middle = low + (count - low) / 2;

        if (rising[middle] < limit)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static bool concerns(const struct sb_waiting_item *item, const struct sb_heap_event *event)
{
    const struct sb_item_request *request = &item->request;

    return event->block.time_ns >= request->start_ns && event->block.time_ns < request->end_ns &&
           event->kind == SB_HEAP_ALLOCATION && (uint32_t)event->key == item->pid &&
           (!request->thread || (uint32_t)request->thread == event->tid);
}

static int apply(struct sb_heap_queue *queue, struct sb_heap_rows *rows, struct bounds bounds,
                 const struct sb_waiting_item *item)
{
    struct sb_heap_event *events = queue->events.items;
    size_t first =
        count_below(bounds.latest_so_far_ns, queue->events.count, item->request.start_ns);
    size_t end = count_below(bounds.earliest_to_come_ns, queue->events.count, item->request.end_ns);
    int error = 0;

    for (size_t i = first; !error && i < end; i++)
        if (concerns(item, &events[i]))
            error = sb_heap_rows_label(rows, &item->request.item, &events[i].block.label_set);
    return error;
}

/* The newest items stay, as some of their samples may be still on their way. */
int sb_heap_queue_apply_items(struct sb_heap_queue *queue, struct sb_heap_rows *rows)
{
    struct sb_waiting_item *items = queue->items.items;
    size_t count = queue->items.count, kept = SB_MIN(count, MAX_WAITING_ITEMS / 2U);
    int error = 0;

    if (count == 0)
        return 0;
    uint64_t *times_ns = malloc((2 * queue->events.count + 1) * sizeof *times_ns);

    if (!times_ns)
        return sb_fail_no_memory();
    const struct bounds bounds = { times_ns, times_ns + queue->events.count };

    find_bounds(queue, bounds);
    for (size_t i = 0; i < count; i++)
        error = apply(queue, rows, bounds, &items[i]) ?: error;
    free(times_ns);
    memmove(items, items + count - kept, kept * sizeof *items);
    queue->items.count = kept;
    return error;
}

int sb_heap_queue_add_item(struct sb_heap_queue *queue, struct sb_heap_rows *rows,
                           const struct sb_waiting_item *item)
{
    return SB_ARRAY_PUSH(&queue->items, *item)
               ?: (queue->items.count >= MAX_WAITING_ITEMS ? sb_heap_queue_apply_items(queue, rows)
                                                           : 0);
}

void sb_heap_queue_drop_oldest(struct sb_heap_queue *queue, size_t count)
{
    struct sb_heap_event *events = queue->events.items;

    queue->events.count -= count;
    if (count > 0)
        memmove(events, events + count, queue->events.count * sizeof *events);
}
