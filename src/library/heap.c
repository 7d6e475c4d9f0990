#include "library/heap.h"

#include "base/clock.h"
#include "base/error.h"
#include "capture/heap_link.h"
#include "capture/messages.h"
#include "library/profiler.h"

#include <errno.h>
#include <stackbeat/heap.h>

/* It has no thread to take a sample of, and drains its ring as seldom as any profiler may. */
#define IDLE_INTERVAL_NS SB_NS_PER_S

static atomic_bool is_taken;
static struct stackbeat_profiler *_Atomic running;
/* These two outlast a fork. */
static bool is_wanted;
static uint64_t wanted_interval_bytes;

static struct sb_collection *heap_collection; /* the sampling thread's */

void sb_heap_ignore_thread(bool is_ignored)
{
    if (sb_heap_link())
        sb_heap_link()->ignore_thread(is_ignored);
}

void sb_heap_wait_for_new_profiles(void)
{
    if (!running || sb_is_in_callback())
        return;
    sb_lock();
    sb_profilers_wait_until_begun();
    sb_unlock();
}

static void catch_up(void)
{
    if (heap_collection)
        sb_recording_catch_up(heap_collection->recording);
}

void sb_heap_collection_begins(struct sb_collection *collection)
{
    if (collection->profiler->samples_heap && collection->failure == 0)
        heap_collection = collection;
    else if (collection->profiler->options.thread == STACKBEAT_ALL_THREADS)
        catch_up();
}

void sb_heap_collection_ends(struct sb_collection *collection)
{
    if (collection == heap_collection) {
        sb_event_outlet_close();
        heap_collection = NULL;
    } else if (collection->profiler->options.thread == STACKBEAT_ALL_THREADS) {
        catch_up();
    }
}

/* The caller connects, so that its very next allocation can be sampled. */
static int connect_heap(struct sb_collection *collection, uint64_t interval_bytes)
{
    struct sb_capture *capture = &collection->capture;
    int result = -EBUSY;

    sb_lock();
    while (!collection->has_begun)
        sb_wait_for_change(UINT64_MAX);
    if (collection->is_capturing) {
        struct sb_event_settings *settings =
            &sb_ring_settings(&capture->ring)->events[SB_FAMILY_HEAP];

        settings->is_default = interval_bytes == 0;
        settings->interval = interval_bytes ?: SB_HEAP_DEFAULT_INTERVAL_BYTES;
        if (capture->sends_modules)
            sb_capture_send_image(capture);
        result =
            sb_heap_link()->connect(SB_OUTLET_LIBRARY, sb_event_outlet_open(capture)) ? 0 : -ENOMEM;
    }
    sb_unlock();
    if (result == -ENOMEM)
        return sb_fail_no_memory();
    return result ? sb_fail(-result, "the heap's profiler could not begin") : 0;
}

static int start(uint64_t interval_bytes)
{
    const struct stackbeat_builder builder = sb_heap_builder();
    const struct stackbeat_profiler_options options = { .size = sizeof options,
                                                        .thread = STACKBEAT_ADDED_THREADS,
                                                        .interval_ns = IDLE_INTERVAL_NS,
                                                        .builder = &builder };
    struct stackbeat_profiler *profiler = NULL;
    int result = stackbeat_profiler_create(&options, &profiler);

    if (result < 0)
        return result;
    profiler->samples_heap = true;
    result =
        stackbeat_profiler_start(profiler) ?: connect_heap(&profiler->collection, interval_bytes);
    if (result < 0)
        stackbeat_profiler_destroy(profiler);
    else
        running = profiler;
    return result;
}

int stackbeat_heap_start(uint64_t interval_bytes)
{
    if (interval_bytes > SB_HEAP_MAX_INTERVAL_BYTES)
        return sb_fail(EINVAL, "the heap's interval can be at most 1 GiB");
    if (!sb_heap_link())
        return sb_fail(ENOTSUP,
                       "allocations are not wrapped; link -lstackbeat-heap, or put " SB_HEAP_FILE
                       " first in LD_PRELOAD");
    if (!sb_heap_link()->is_reached())
        return sb_fail(ENOTSUP, "the allocator comes before " SB_HEAP_FILE
                                "; link that ahead of it, or put it first in LD_PRELOAD");
    if (sb_is_in_callback())
        return sb_fail(EDEADLK, "a callback cannot wait for the heap's profiler");
    if (atomic_exchange(&is_taken, true))
        return sb_fail(EALREADY, "the heap is being sampled; call stackbeat_heap_stop() first");
    int result = start(interval_bytes);

    wanted_interval_bytes = interval_bytes;
    is_taken = is_wanted = result == 0;
    return result;
}

int stackbeat_heap_stop(void)
{
    if (sb_is_in_callback())
        return sb_fail(EDEADLK, "a callback cannot wait for the heap's profiler");
    struct stackbeat_profiler *profiler = atomic_exchange(&running, NULL);

    is_wanted = false;
    if (!profiler)
        return sb_fail(EINVAL, "the heap is not being sampled; call stackbeat_heap_start() first");
    stackbeat_profiler_stop(profiler);
    int result = stackbeat_profiler_wait(profiler);

    stackbeat_profiler_destroy(profiler);
    is_taken = false;
    return result;
}

void sb_heap_resume_in_child(void)
{
    if (is_wanted)
        stackbeat_heap_start(wanted_interval_bytes);
}

void sb_heap_after_fork(void)
{
    is_taken = false;
    running = NULL;
    heap_collection = NULL;
    sb_heap_delivery_after_fork();
}

/* These end in a jump, which keeps them out of the stack. */

void stackbeat_heap_allocated(const void *block, size_t size_bytes)
{
    if (sb_heap_link())
        sb_heap_link()->allocated(block, size_bytes);
}

void stackbeat_heap_freed(const void *block)
{
    if (sb_heap_link())
        sb_heap_link()->freed(block);
}
