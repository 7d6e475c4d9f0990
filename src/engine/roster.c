#include "engine/roster.h"

#include "base/clock.h"

#include <errno.h>
#include <stdlib.h>

/* The count misses one thread's birth if another ends at the same time. */
#define LISTING_INTERVAL_NS (250 * SB_NS_PER_MS)

enum { THREADS_PER_CHECK = 32 };

static void merge(struct sb_roster *roster, const sb_id_list *tids,
                  const struct sb_roster_callbacks *callbacks, void *context)
{
    sb_roster_items old = roster->threads, merged = { 0 };
    size_t next_old = 0;

    if (SB_ARRAY_RESERVE(&merged, tids->count) < 0)
        return;
    for (size_t i = 0; i < tids->count; i++) {
        uint32_t tid = tids->items[i];

        while (next_old < old.count && old.items[next_old]->tid < tid)
            callbacks->dismiss(context, old.items[next_old++]);
        bool is_known = next_old < old.count && old.items[next_old]->tid == tid;
        struct sb_blocked_thread *thread =
            is_known ? old.items[next_old++] : callbacks->admit(context, tid);
        if (thread)
            merged.items[merged.count++] = thread;
    }
    while (next_old < old.count)
        callbacks->dismiss(context, old.items[next_old++]);
    free(old.items);
    roster->threads = merged;
}

/* A listing ends early if the thread that it has reached exits, so absence needs confirming. */
static bool omits_live_thread(const struct sb_roster *roster, const sb_id_list *tids)
{
    uint32_t last_tid = tids->count ? tids->items[tids->count - 1] : 0;
    struct sb_thread_times times;

    for (size_t i = 0, listed = 0; i < roster->threads.count; i++) {
        struct sb_blocked_thread *thread = roster->threads.items[i];

        while (thread->tid <= last_tid && tids->items[listed] < thread->tid)
            listed++;
        if ((thread->tid > last_tid || tids->items[listed] != thread->tid) &&
            sb_blocked_thread_read_times(thread, roster->pid, &times) == 0)
            return true;
    }
    return false;
}

/* In this process a listing takes one of the program's descriptors for a moment, and a thread's
 * clock does not. The threads take turns, so that the cost is the same however many there are. */
static bool finds_ended_thread(struct sb_roster *roster)
{
    uint64_t cpu_ns;

    for (size_t i = 0; i < SB_MIN(roster->threads.count, (size_t)THREADS_PER_CHECK); i++)
        if (!sb_own_thread_cpu_ns(
                roster->threads.items[roster->next_checked++ % roster->threads.count]->tid,
                &cpu_ns))
            return true;
    return false;
}

bool sb_roster_update(struct sb_roster *roster, const struct sb_roster_callbacks *callbacks,
                      void *context, uint64_t now_ns)
{
    const struct sb_thread_choice *choice = roster->choice;
    int count = choice ? choice->count(choice->context) : sb_procfs_count_threads(roster->pid);
    bool is_in_doubt = now_ns >= roster->next_listing_ns || count != (int)roster->threads.count ||
                       (roster->looks_for_ends && finds_ended_thread(roster));

    if (is_in_doubt) {
        sb_id_list tids = { 0 };
        int result = choice ? choice->list(choice->context, &tids)
                            : sb_procfs_list_threads(roster->pid, &tids);

        if ((result == 0 || result == -ESRCH) && !omits_live_thread(roster, &tids)) {
            merge(roster, &tids, callbacks, context);
            roster->next_listing_ns = roster->pid ? now_ns + LISTING_INTERVAL_NS : UINT64_MAX;
        }
        free(tids.items);
    }
    roster->checked_ns = now_ns;
    return is_in_doubt;
}

void sb_roster_clear(struct sb_roster *roster, const struct sb_roster_callbacks *callbacks,
                     void *context)
{
    merge(roster, &(sb_id_list){ 0 }, callbacks, context);
    roster->next_listing_ns = 0;
}

static int compare_tid_with_thread(const void *key, const void *item)
{
    uint32_t tid = *(const uint32_t *)key;
    const struct sb_blocked_thread *thread = *(struct sb_blocked_thread *const *)item;

    return (tid > thread->tid) - (tid < thread->tid);
}

struct sb_blocked_thread *sb_roster_find(const struct sb_roster *roster, uint32_t tid)
{
    if (roster->threads.count == 0)
        return NULL;
    struct sb_blocked_thread **found =
        bsearch(&tid, roster->threads.items, roster->threads.count, sizeof *roster->threads.items,
                compare_tid_with_thread);
    return found ? *found : NULL;
}
