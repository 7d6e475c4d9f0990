#include "library/heap.h"

#include "base/error.h"
#include "capture/heap_link.h"
#include "library/families.h"
#include "library/profiler.h"

#include <errno.h>
#include <stackbeat/heap.h>

static const struct sb_event_outlet *_Atomic own_outlet;

static void catch_up(struct sb_collection *own, bool is_last)
{
    (void)is_last;
    sb_recording_catch_up(own->recording);
}

static bool connect_wrappers(struct sb_event_settings *settings, uint64_t interval_bytes,
                             const struct sb_event_outlet *outlet, uint32_t image)
{
    (void)image;
    own_outlet = outlet;
    settings->is_default = interval_bytes == 0;
    settings->interval = interval_bytes ?: SB_HEAP_DEFAULT_INTERVAL_BYTES;
    return sb_heap_link()->connect(SB_OUTLET_LIBRARY, outlet);
}

/* In the ring an item keeps its place among the samples, however far the reader is behind. */
static bool send_item(const struct sb_item_request *request)
{
    return !own_outlet ||
           own_outlet->send(SB_FAMILY_HEAP, SB_MESSAGE_ITEM, request, sizeof *request);
}

static int add_sample(const struct sb_walked_sample *sample)
{
    return sample->snapshot->subject.kind ? sb_heap_add_sample(sample) : 0;
}

static const struct sb_family_hooks family = { SB_FAMILY_HEAP,   "heap",     sb_heap_builder,
                                               connect_wrappers, NULL,       catch_up,
                                               send_item,        add_sample, sb_heap_add_release,
                                               sb_heap_add_item };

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
    return sb_family_start(&family, interval_bytes);
}

int stackbeat_heap_stop(void)
{
    return sb_family_stop(&family);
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
