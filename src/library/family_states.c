/* Tells each family that is being sampled of the profiles that begin and end. */
#include "library/families.h"
#include "library/profilers.h"

struct sb_family_state sb_family_states[SB_EVENT_FAMILIES];

void sb_families_wait_for_new_profiles(void)
{
    bool is_any_running = false;

    for (int i = 0; i < SB_EVENT_FAMILIES; i++)
        is_any_running |= sb_family_states[i].running != NULL;
    if (!is_any_running || sb_is_in_callback())
        return;
    sb_lock();
    sb_profilers_wait_until_begun();
    sb_unlock();
}

static void catch_up(const struct sb_collection *profile, bool is_last)
{
    for (int i = 0; i < SB_EVENT_FAMILIES; i++)
        if (sb_family_states[i].collection &&
            profile->profiler->options.thread == STACKBEAT_ALL_THREADS)
            sb_family_states[i].collection->profiler->family->catch_up(
                sb_family_states[i].collection, is_last);
}

void sb_families_collection_begins(struct sb_collection *collection)
{
    const struct sb_family_hooks *family = collection->profiler->family;

    if (family && collection->failure == 0) {
        sb_family_states[family->id].collection = collection;
        if (family->begin)
            family->begin(collection);
    }
    catch_up(collection, false);
}

void sb_families_collection_ends(struct sb_collection *collection)
{
    const struct sb_family_hooks *family = collection->profiler->family;

    if (family && collection == sb_family_states[family->id].collection) {
        sb_event_outlet_close(family->id);
        sb_family_states[family->id].collection = NULL;
    }
    catch_up(collection, collection->profiler->options.duration_ns == 0);
}

void sb_families_after_fork(void)
{
    for (int i = 0; i < SB_EVENT_FAMILIES; i++) {
        sb_family_states[i].is_taken = false;
        sb_family_states[i].running = NULL;
        sb_family_states[i].collection = NULL;
    }
}
