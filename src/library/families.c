#include "library/families.h"

#include "base/clock.h"
#include "base/error.h"
#include "capture/messages.h"
#include "library/profiler.h"

#include <errno.h>

/* It has no thread to take a sample of, and drains its ring as seldom as any profiler may. */
#define IDLE_INTERVAL_NS SB_NS_PER_S

/* The caller connects, so that what it does next can be sampled. */
static int connect_wrappers(const struct sb_family_hooks *family, struct sb_collection *collection,
                            uint64_t interval)
{
    struct sb_capture *capture = &collection->capture;
    int result = -EBUSY;

    sb_lock();
    while (!collection->has_begun)
        sb_wait_for_change(UINT64_MAX);
    if (collection->is_capturing) {
        if (capture->sends_modules)
            sb_capture_send_image(capture);
        result = family->connect(&sb_ring_settings(&capture->ring)->events[family->id], interval,
                                 sb_event_outlet_open(family->id, capture), capture->image.id)
                     ? 0
                     : -ENOMEM;
    }
    sb_unlock();
    if (result == -ENOMEM)
        return sb_fail_no_memory();
    return result ? sb_fail(-result, "the profiler of the %s could not begin", family->name) : 0;
}

static int start(const struct sb_family_hooks *family, uint64_t interval)
{
    const struct stackbeat_builder builder = family->builder();
    const struct stackbeat_profiler_options options = { .size = sizeof options,
                                                        .thread = STACKBEAT_ADDED_THREADS,
                                                        .interval_ns = IDLE_INTERVAL_NS,
                                                        .builder = &builder };
    struct stackbeat_profiler *profiler = NULL;
    int result = stackbeat_profiler_create(&options, &profiler);

    if (result < 0)
        return result;
    profiler->family = family;
    result = stackbeat_profiler_start(profiler)
                 ?: connect_wrappers(family, &profiler->collection, interval);
    if (result < 0)
        stackbeat_profiler_destroy(profiler);
    else
        sb_family_states[family->id].running = profiler;
    return result;
}

static int refuse_callback(const struct sb_family_hooks *family)
{
    return sb_fail(EDEADLK, "a callback cannot wait for the profiler of the %s", family->name);
}

int sb_family_start(const struct sb_family_hooks *family, uint64_t interval)
{
    struct sb_family_state *state = &sb_family_states[family->id];

    if (sb_is_in_callback())
        return refuse_callback(family);
    if (atomic_exchange(&state->is_taken, true))
        return sb_fail(EALREADY,
                       "profiling of the %s is on already; call stackbeat_%s_stop() first",
                       family->name, family->name);
    int result = start(family, interval);

    state->wanted = result == 0 ? family : NULL;
    state->wanted_interval = interval;
    state->is_taken = result == 0;
    return result;
}

int sb_family_stop(const struct sb_family_hooks *family)
{
    struct sb_family_state *state = &sb_family_states[family->id];

    if (sb_is_in_callback())
        return refuse_callback(family);
    struct stackbeat_profiler *profiler = atomic_exchange(&state->running, NULL);

    state->wanted = NULL;
    if (!profiler)
        return sb_fail(EINVAL, "profiling of the %s is not on; call stackbeat_%s_start() first",
                       family->name, family->name);
    stackbeat_profiler_stop(profiler);
    int result = stackbeat_profiler_wait(profiler);

    stackbeat_profiler_destroy(profiler);
    state->is_taken = false;
    return result;
}

void sb_families_resume_in_child(void)
{
    for (int i = 0; i < SB_EVENT_FAMILIES; i++)
        if (sb_family_states[i].wanted)
            sb_family_start(sb_family_states[i].wanted, sb_family_states[i].wanted_interval);
}
