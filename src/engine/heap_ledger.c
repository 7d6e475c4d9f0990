#include "engine/heap_ledger.h"

#include "base/error.h"
#include "engine/heap_queue.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_BLOCK_BYTES (UINT64_C(1) << 48)

/* The blocks that made the peak are those up to `peak_serial` that are still live, and those in
 * `freed_since_peak`. So a new peak copies nothing. */
struct heap {
    uint64_t key;
    struct sb_heap_blocks blocks;
    int64_t live_bytes, peak_bytes;
    uint64_t serial, peak_serial;
    uint64_t latest_ns;
    SB_ARRAY(struct sb_heap_block) freed_since_peak;
};

struct sb_heap_ledger {
    struct sb_heap_queue queue;
    struct sb_heap_rows *rows;
    uint64_t start_ns; /* of the window */
    SB_ARRAY(struct heap) heaps;
    size_t recent; /* the heap that was last looked for */
    double spare_objects;
    uint64_t largest_interval_bytes;
    double all_bytes, all_bytes_times_interval;
};

int sb_heap_ledger_create(uint64_t start_ns, struct sb_heap_ledger **out)
{
    struct sb_heap_ledger *ledger = calloc(1, sizeof *ledger);
    int error = ledger ? sb_heap_rows_create(start_ns, &ledger->rows) : sb_fail_no_memory();

    if (error || !ledger) {
        free(ledger);
        return error;
    }
    ledger->start_ns = start_ns;
    ledger->spare_objects = 0.5;
    *out = ledger;
    return 0;
}

static void heap_deinit(struct heap *heap)
{
    free(heap->blocks.slots);
    free(heap->freed_since_peak.items);
}

void sb_heap_ledger_destroy(struct sb_heap_ledger *ledger)
{
    if (!ledger)
        return;
    for (size_t i = 0; i < ledger->heaps.count; i++)
        heap_deinit(&ledger->heaps.items[i]);
    free(ledger->heaps.items);
    sb_heap_queue_deinit(&ledger->queue);
    sb_heap_rows_destroy(ledger->rows);
    free(ledger);
}

struct sb_profile *sb_heap_ledger_profile(const struct sb_heap_ledger *ledger)
{
    return sb_heap_rows_profile(ledger->rows);
}

uint64_t sb_heap_ledger_largest_interval(const struct sb_heap_ledger *ledger)
{
    return ledger->largest_interval_bytes;
}

static struct heap *find_heap(struct sb_heap_ledger *ledger, uint64_t key)
{
    if (ledger->recent < ledger->heaps.count && ledger->heaps.items[ledger->recent].key == key)
        return &ledger->heaps.items[ledger->recent];
    for (size_t i = ledger->heaps.count; i-- > 0;)
        if (ledger->heaps.items[i].key == key)
            return &ledger->heaps.items[ledger->recent = i];
    return NULL;
}

static struct heap *get_heap(struct sb_heap_ledger *ledger, uint64_t key)
{
    struct heap *heap = find_heap(ledger, key);

    if (heap || SB_ARRAY_PUSH(&ledger->heaps, (struct heap){ .key = key }) != 0)
        return heap;
    return &ledger->heaps.items[ledger->heaps.count - 1];
}

/* 1 - exp(-x), which is exact for a tiny x too. The library does not need libm otherwise. */
static double chance_of(double x)
{
    int halvings = 0;

    if (x > 40)
        return 1;
    for (; x > 1.0 / 64; halvings++)
        x /= 2;
    double chance = x * (1 - x / 2 * (1 - x / 3 * (1 - x / 4)));

    while (halvings-- > 0)
        chance *= 2 - chance;
    return chance;
}

/* A block that was picked with chance p stands for 1/p blocks. The fraction goes to the next one.
 */
static void weigh(struct sb_heap_ledger *ledger, struct sb_heap_block *block,
                  uint64_t interval_bytes)
{
    double size_bytes = (double)block->size_bytes;
    double count =
        interval_bytes > 1 ? 1 / chance_of((size_bytes + 1) / (double)interval_bytes) : 1;

    block->bytes = (int64_t)(count * size_bytes + 0.5);
    ledger->all_bytes += count * size_bytes;
    ledger->all_bytes_times_interval += count * size_bytes * (double)interval_bytes;
    ledger->spare_objects += count;
    block->objects = (int64_t)ledger->spare_objects;
    ledger->spare_objects -= (double)block->objects;
    ledger->largest_interval_bytes = SB_MAX(ledger->largest_interval_bytes, interval_bytes);
}

static int add_row(struct sb_heap_ledger *ledger, const struct sb_heap_block *block,
                   uint64_t time_ns, const int64_t values[SB_HEAP_TYPES])
{
    return sb_heap_rows_add(ledger->rows, block->stack, block->label_set, time_ns, values);
}

static int release_part(struct sb_heap_ledger *ledger, struct heap *heap,
                        struct sb_heap_block *block, uint64_t time_ns, uint64_t size_bytes)
{
    struct sb_heap_block part = *block;

    if (size_bytes >= block->size_bytes) {
        sb_heap_blocks_remove(&heap->blocks, block);
    } else {
        part.bytes =
            (int64_t)((double)block->bytes * (double)size_bytes / (double)block->size_bytes);
        block->bytes -= part.bytes;
        block->size_bytes -= size_bytes;
    }
    heap->live_bytes -= part.bytes;
    if (part.bytes == 0)
        return 0;
    return add_row(ledger, &part, SB_MAX(time_ns, ledger->start_ns),
                   (int64_t[SB_HEAP_TYPES]){ [SB_FREED_SPACE] = part.bytes })
               ?: (part.serial <= heap->peak_serial ? SB_ARRAY_PUSH(&heap->freed_since_peak, part)
                                                    : 0);
}

static void mark_peak(struct heap *heap)
{
    heap->peak_bytes = heap->live_bytes;
    heap->peak_serial = heap->serial;
    heap->freed_since_peak.count = 0;
}

static int book_allocation(struct sb_heap_ledger *ledger, uint64_t key, struct sb_heap_block added)
{
    struct heap *heap = get_heap(ledger, key);
    struct sb_heap_block *block = heap ? sb_heap_blocks_get(&heap->blocks, added.id) : NULL;

    if (!block)
        return sb_fail_no_memory();
    uint64_t released_bytes = block->size_bytes;

    /* Only a corrupt ring has an id twice, or so many bytes. */
    if (block->stack || heap->live_bytes > INT64_MAX / 2)
        return 0;
    added.serial = ++heap->serial;
    *block = added;
    heap->latest_ns = SB_MAX(heap->latest_ns, added.time_ns);
    heap->live_bytes += added.bytes;
    if (heap->live_bytes > heap->peak_bytes)
        mark_peak(heap);
    int error = add_row(ledger, &added, added.time_ns,
                        (int64_t[SB_HEAP_TYPES]){
                            [SB_ALLOC_OBJECTS] = added.objects, [SB_ALLOC_SPACE] = added.bytes });
    return (released_bytes ? release_part(ledger, heap, block, added.time_ns, released_bytes) : 0)
               ?: error;
}

static int book_release(struct sb_heap_ledger *ledger, uint64_t key,
                        const struct sb_heap_block *release)
{
    struct heap *heap = get_heap(ledger, key);
    struct sb_heap_block *block = heap ? sb_heap_blocks_get(&heap->blocks, release->id) : NULL;

    if (!block)
        return sb_fail_no_memory();
    heap->latest_ns = SB_MAX(heap->latest_ns, release->time_ns);
    if (block->stack)
        return release_part(ledger, heap, block, release->time_ns, release->size_bytes);
    if (__builtin_add_overflow(block->size_bytes, release->size_bytes, &block->size_bytes))
        block->size_bytes = SB_RELEASE_ALL;
    return 0;
}

static int add_states(struct sb_heap_ledger *ledger, const struct heap *heap, bool is_in_use)
{
    int error = 0;

    SB_HEAP_BLOCKS_FOR_EACH (block, &heap->blocks) {
        const int64_t values[SB_HEAP_TYPES] = {
            [SB_INUSE_OBJECTS] = is_in_use ? block->objects : 0,
            [SB_INUSE_SPACE] = is_in_use ? block->bytes : 0,
            [SB_PEAK_SPACE] = block->serial <= heap->peak_serial ? block->bytes : 0,
        };

        if (is_in_use || values[SB_PEAK_SPACE])
            error = add_row(ledger, block, block->time_ns, values) ?: error;
    }
    for (size_t i = 0; i < heap->freed_since_peak.count; i++) {
        const struct sb_heap_block *block = &heap->freed_since_peak.items[i];

        error = add_row(ledger, block, block->time_ns,
                        (int64_t[SB_HEAP_TYPES]){ [SB_PEAK_SPACE] = block->bytes })
                    ?: error;
    }
    return error;
}

static int book_end(struct sb_heap_ledger *ledger, uint64_t key, uint64_t time_ns, bool leaks)
{
    struct sb_profile *profile = sb_heap_ledger_profile(ledger);
    struct heap *heap = find_heap(ledger, key);
    uint32_t location, exit_stack = 0;

    if (!heap)
        return 0;
    int error = add_states(ledger, heap, leaks);

    if (!error && leaks)
        error = sb_profile_intern_named_location(profile, 0, 0, SB_NAME_EXIT, &location)
                    ?: sb_profile_intern_stack(profile, 0, location, &exit_stack);
    time_ns = SB_MAX(SB_MAX(time_ns, heap->latest_ns), ledger->start_ns);
    SB_HEAP_BLOCKS_FOR_EACH (block, &heap->blocks)
        if (!error && block->bytes)
            error = sb_heap_rows_add(ledger->rows, exit_stack ?: block->stack, block->label_set,
                                     time_ns,
                                     (int64_t[SB_HEAP_TYPES]){ [SB_FREED_SPACE] = block->bytes });
    heap_deinit(heap);
    *heap = ledger->heaps.items[--ledger->heaps.count];
    return error;
}

static int book_oldest(struct sb_heap_ledger *ledger, size_t count)
{
    int error = sb_heap_queue_apply_items(&ledger->queue, ledger->rows);

    for (size_t i = 0; i < count; i++) {
        const struct sb_heap_event *event = &ledger->queue.events.items[i];

        if (event->kind == SB_HEAP_ALLOCATION)
            error = book_allocation(ledger, event->key, event->block) ?: error;
        else if (event->kind == SB_HEAP_RELEASE)
            error = book_release(ledger, event->key, &event->block) ?: error;
        else
            error = book_end(ledger, event->key, event->block.time_ns, event->kind == SB_HEAP_EXIT)
                        ?: error;
    }
    sb_heap_queue_drop_oldest(&ledger->queue, count);
    return error;
}

static int enqueue(struct sb_heap_ledger *ledger, struct sb_heap_event event)
{
    bool is_full = ledger->queue.events.count == (size_t)2 * SB_HEAP_QUEUE_HELD_EVENTS;
    int error = is_full ? book_oldest(ledger, SB_HEAP_QUEUE_HELD_EVENTS) : 0;

    return SB_ARRAY_PUSH(&ledger->queue.events, event) ?: error;
}

int sb_heap_ledger_add(struct sb_heap_ledger *ledger, const struct sb_walked_sample *sample)
{
    const struct sb_snapshot *snapshot = sample->snapshot;
    uint64_t key = sample->info.tag >> 32 << 32 | sample->pid;
    struct sb_heap_block added = { .id = snapshot->subject.id,
                                   .time_ns = SB_MAX(snapshot->time_ns, ledger->start_ns),
                                   .size_bytes = snapshot->subject.size_bytes };

    if (added.id == 0 || added.size_bytes > MAX_BLOCK_BYTES)
        return 0;
    weigh(ledger, &added, snapshot->value);
    return sb_heap_rows_intern(ledger->rows, sample, &added.stack, &added.label_set)
               ?: enqueue(ledger, (struct sb_heap_event){ SB_HEAP_ALLOCATION, snapshot->tid, key,
                                                          .block = added });
}

int sb_heap_ledger_release(struct sb_heap_ledger *ledger, uint64_t key, uint64_t time_ns,
                           const struct sb_release *release)
{
    const struct sb_heap_block part = { release->id, time_ns, .size_bytes = release->size_bytes };

    if (part.id == 0 || part.size_bytes == 0)
        return 0;
    return enqueue(ledger, (struct sb_heap_event){ SB_HEAP_RELEASE, .key = key, .block = part });
}

int sb_heap_ledger_end(struct sb_heap_ledger *ledger, uint64_t key, uint64_t time_ns, bool leaks)
{
    return enqueue(ledger, (struct sb_heap_event){ leaks ? SB_HEAP_EXIT : SB_HEAP_RELEASE_OF_ALL,
                                                   .key = key, .block.time_ns = time_ns });
}

int sb_heap_ledger_label(struct sb_heap_ledger *ledger, uint32_t pid,
                         const struct sb_item_request *request)
{
    if (request->whole_profile)
        return 0;
    return sb_heap_queue_add_item(&ledger->queue, ledger->rows,
                                  &(struct sb_waiting_item){ pid, *request });
}

static int carry_live_blocks(struct sb_heap_ledger *ledger, struct sb_heap_rows *next,
                             struct sb_sample **out)
{
    size_t count = 0;

    for (size_t i = 0; i < ledger->heaps.count; i++)
        count += ledger->heaps.items[i].blocks.count;
    struct sb_sample *samples = *out = malloc((count + 1) * sizeof *samples);

    if (!samples)
        return sb_fail_no_memory();
    count = 0;
    for (size_t i = 0; i < ledger->heaps.count; i++)
        SB_HEAP_BLOCKS_FOR_EACH (block, &ledger->heaps.items[i].blocks)
            samples[count++] =
                (struct sb_sample){ block->stack, block->label_set, (int64_t)block->time_ns };
    return sb_heap_rows_carry(ledger->rows, next, samples, count);
}

/* The mean over all bytes is what decides the noise. As a power of two it takes few values, which
 * keeps the comments of merged windows few. */
static int state_interval(const struct sb_heap_ledger *ledger)
{
    uint64_t interval_bytes = 1;
    char comment[64];

    while (1.001 * ledger->all_bytes * (double)interval_bytes < ledger->all_bytes_times_interval)
        interval_bytes *= 2;
    snprintf(comment, sizeof comment, SB_HEAP_INTERVAL_PREFIX "%" PRIu64 " bytes", interval_bytes);
    return ledger->all_bytes > 0 ? sb_profile_add_comment(sb_heap_ledger_profile(ledger), comment)
                                 : 0;
}

/* The next window stores only the stacks of live blocks, which is what bounds the ledger. */
int sb_heap_ledger_cut(struct sb_heap_ledger *ledger, uint64_t time_ns, struct sb_heap_rows **out)
{
    struct sb_heap_rows *next = NULL;
    struct sb_sample *carried = NULL;
    size_t count = 0;
    int error = book_oldest(ledger, ledger->queue.events.count) ?: sb_heap_rows_create(time_ns, &next) ?: carry_live_blocks(ledger, next, &carried) ?: state_interval(ledger);

    for (size_t i = 0; !error && i < ledger->heaps.count; i++)
        error = add_states(ledger, &ledger->heaps.items[i], true);
    for (size_t i = 0; !error && i < ledger->heaps.count; i++) {
        SB_HEAP_BLOCKS_FOR_EACH (block, &ledger->heaps.items[i].blocks) {
            block->stack = carried[count].stack;
            block->label_set = carried[count++].label_set;
            block->time_ns = SB_MIN(block->time_ns, time_ns - 1);
        }
        mark_peak(&ledger->heaps.items[i]);
    }
    free(carried);
    if (error) {
        sb_heap_rows_destroy(next);
        return error;
    }
    *out = ledger->rows;
    ledger->rows = next;
    ledger->start_ns = time_ns;
    return 0;
}
