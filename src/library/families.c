#include "library/families.h"

#include "base/clock.h"
#include "base/error.h"
#include "capture/messages.h"
#include "library/profiler.h"

#include <errno.h>

/* It has no thread to take a sample of, and drains its ring as seldom as any profiler may. */
#define IDLE_INTERVAL_NS SB_NS_PER_S

static struct state {
    atomic_bool is_taken;
    struct stackbeat_profiler *_Atomic running;
    struct sb_collection *collection; /* the sampling thread's */
    /* These two outlast a fork. */
    const struct sb_family *wanted;
    uint64_t wanted_interval;
} states[SB_EVENT_FAMILIES];

void sb_families_wait_for_new_profiles(void)
{
    bool is_any_running = false;

    for (int i = 0; i < SB_EVENT_FAMILIES; i++)
        is_any_running |= states[i].running != NULL;
    if (!is_any_running || sb_is_in_callback())
        return;
    sb_lock();
    sb_profilers_wait_until_begun();
    sb_unlock();
}

static void catch_up(const struct sb_collection *profile, bool is_last)
{
    for (int i = 0; i < SB_EVENT_FAMILIES; i++)
        if (states[i].collection && profile->profiler->options.thread == STACKBEAT_ALL_THREADS)
            states[i].collection->profiler->family->catch_up(states[i].collection, is_last);
}

void sb_families_collection_begins(struct sb_collection *collection)
{
    const struct sb_family *family = collection->profiler->family;

    if (family && collection->failure == 0) {
        states[family->id].collection = collection;
        if (family->begin)
            family->begin(collection);
    }
    catch_up(collection, false);
}

void sb_families_collection_ends(struct sb_collection *collection)
{
    const struct sb_family *family = collection->profiler->family;

    if (family && collection == states[family->id].collection) {
        sb_event_outlet_close(family->id);
        states[family->id].collection = NULL;
    }
    catch_up(collection, collection->profiler->options.duration_ns == 0);
}

/* The caller connects, so that what it does next can be sampled. */
static int connect_wrappers(const struct sb_family *family, struct sb_collection *collection,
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

static int start(const struct sb_family *family, uint64_t interval)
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
        states[family->id].running = profiler;
    return result;
}

static int refuse_callback(const struct sb_family *family)
{
    return sb_fail(EDEADLK, "a callback cannot wait for the profiler of the %s", family->name);
}

int sb_family_start(const struct sb_family *family, uint64_t interval)
{
    struct state *state = &states[family->id];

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

int sb_family_stop(const struct sb_family *family)
{
    struct state *state = &states[family->id];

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
        if (states[i].wanted)
            sb_family_start(states[i].wanted, states[i].wanted_interval);
}

void sb_families_after_fork(void)
{
    for (int i = 0; i < SB_EVENT_FAMILIES; i++) {
        states[i].is_taken = false;
        states[i].running = NULL;
        states[i].collection = NULL;
    }
}
