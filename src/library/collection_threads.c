/* The threads of a collection: finding them, their timers, and the time that samples missed. */
#include "base/clock.h"
#include "capture/vdso_clock.h"
#include "library/collection.h"
#include "library/event_queue.h"
#include "library/profiler.h"
#include "library/sampling_thread.h"
#include "library/signal_stacks.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS_PER_CHECK = 32, MAX_TID = 1 << 22 };

/* A thread that uses this much CPU beyond its interval without a capture has the signal blocked, or
 * is in one long system call. A profile that is waiting for a count gives up on it sooner. */
#define SILENCE_NS (2 * SB_NS_PER_S)
#define COUNTED_SILENCE_NS (100 * SB_NS_PER_MS)

/* A thread with a small stack works this long unsampled, to show how much of it the work takes. */
#define SMALL_STACK_TRIAL_NS (5 * SB_NS_PER_MS)

/* Returns the index of the first thread whose id is not below `tid`. */
static size_t position_of(const struct sb_collection *collection, uint32_t tid)
{
    size_t low = 0, high = collection->threads.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (collection->threads.items[middle]->tid < tid)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct sb_sampled_thread *sb_collection_find_thread(const struct sb_collection *collection,
                                                    uint32_t tid)
{
    size_t index = position_of(collection, tid);

    return index < collection->threads.count && collection->threads.items[index]->tid == tid
               ? collection->threads.items[index]
               : NULL;
}

bool sb_thread_cpu_ns(uint32_t tid, uint64_t *out)
{
    struct timespec time;

    if (tid > MAX_TID || clock_gettime(sb_thread_clock(tid, SB_CPU_TIME_EXACT), &time) < 0)
        return false;
    *out = sb_timespec_to_ns(time);
    return true;
}

bool sb_sampled_thread_read_cpu(struct sb_sampled_thread *thread)
{
    uint64_t cpu_ns;

    /* A clock that has gone back belongs to a new thread with the same id. */
    if (!sb_thread_cpu_ns(thread->tid, &cpu_ns) || cpu_ns < thread->cpu_ns)
        return false;
    thread->cpu_ns = cpu_ns;
    return true;
}

static void count_refusal(struct sb_collection *collection)
{
    sb_lock();
    collection->profiler->statistics.threads_refused++;
    sb_unlock();
}

static bool refuse(struct sb_collection *collection, struct sb_sampled_thread *thread)
{
    if (!thread->was_refused)
        count_refusal(collection);
    thread->was_refused = true;
    return false;
}

static void judge_stack(struct sb_sampled_thread *thread)
{
    /* Until a thread first runs, the kernel knows nothing of its stack. */
    if (thread->signal_safety == SB_UNJUDGED && sb_sampled_thread_read_cpu(thread) &&
        thread->cpu_ns > 0) {
        thread->small_stack = sb_find_small_stack(thread->tid);
        thread->signal_safety = thread->small_stack ? SB_ON_TRIAL : SB_SAFE;
    }
    if (thread->signal_safety == SB_ON_TRIAL && thread->cpu_ns >= SMALL_STACK_TRIAL_NS)
        thread->signal_safety =
            sb_small_stack_has_room(thread->tid, thread->small_stack) ? SB_SAFE : SB_CRAMPED;
}

bool sb_sampled_thread_arm(struct sb_collection *collection, struct sb_sampled_thread *thread)
{
    if (thread->timer)
        return true;
    judge_stack(thread);
    collection->awaits_first_run |= thread->signal_safety == SB_UNJUDGED;
    if (thread->signal_safety != SB_SAFE)
        return thread->signal_safety == SB_CRAMPED && refuse(collection, thread);

    int result = sb_sampler_add(&collection->capture, thread->tid, collection->tag, &thread->timer);
    if (result < 0)
        return result != -ESRCH && result != -EINVAL && refuse(collection, thread);
    sb_signal_stack_offer(thread->timer, thread->tid);
    return true;
}

void sb_sampled_thread_disarm(struct sb_sampled_thread *thread)
{
    sb_sampler_remove(thread->timer);
    thread->timer = NULL;
}

void sb_collection_add_thread(struct sb_collection *collection, uint32_t tid)
{
    uint64_t cpu_ns;

    if (tid == collection->instruments->own_tid || sb_collection_find_thread(collection, tid) ||
        !sb_thread_cpu_ns(tid, &cpu_ns))
        return;
    struct sb_sampled_thread *thread = calloc(1, sizeof *thread);
    if (!thread || SB_ARRAY_RESERVE(&collection->threads, 1) < 0) {
        free(thread);
        count_refusal(collection);
        return;
    }
    thread->tid = tid;
    thread->signal_safety = tid == collection->profiler->starter_tid ? SB_SAFE : SB_UNJUDGED;
    thread->cpu_ns = cpu_ns;
    thread->charged_until_cpu_ns =
        collection->profiler->options.thread > 0 ? collection->start_cpu_ns : cpu_ns;
    sb_blocked_thread_init(&thread->blocked, tid, collection->slot_ns);

    size_t index = position_of(collection, tid);
    struct sb_sampled_thread **place = &collection->threads.items[index];
    memmove(place + 1, place, (collection->threads.count++ - index) * sizeof(void *));
    *place = thread;
    if (!sb_collection_is_wall(collection))
        sb_sampled_thread_arm(collection, thread);
}

static uint64_t uncharged_cpu_ns(const struct sb_sampled_thread *thread)
{
    return thread->cpu_ns - SB_MIN(thread->cpu_ns, thread->charged_until_cpu_ns);
}

/* Among all threads, a small rest is left to the account of the process, where it cancels out
 * against threads that were charged a little too much. */
static void settle(struct sb_collection *collection, struct sb_sampled_thread *thread)
{
    const struct stackbeat_profiler_options *options = &collection->profiler->options;
    uint64_t stride_ns = SB_MAX(options->interval_ns, collection->capture.tick_ns);
    uint64_t rest_ns = thread->owed_ns;

    if (!sb_collection_is_wall(collection) && !sb_collection_has_enough(collection) &&
        uncharged_cpu_ns(thread) > (options->thread == STACKBEAT_ALL_THREADS ? 2 : 1) * stride_ns)
        rest_ns = uncharged_cpu_ns(thread);
    if (rest_ns > 0)
        sb_collection_send_gap(collection, SB_EVENT_UNSAMPLED, thread, rest_ns);
}

static void release(struct sb_collection *collection, struct sb_sampled_thread *thread)
{
    sb_sampled_thread_disarm(thread);
    settle(collection, thread);
    sb_blocked_thread_deinit(&thread->blocked);
    sb_event_send(&(struct sb_event){
        .kind = SB_EVENT_THREAD_ENDED, .profiler = collection->profiler, .thread = thread });
}

void sb_collection_remove_threads(struct sb_collection *collection)
{
    for (size_t i = 0; i < collection->threads.count; i++)
        release(collection, collection->threads.items[i]);
    free(collection->threads.items);
}

static void remove_ended(struct sb_collection *collection, size_t index)
{
    struct sb_sampled_thread **place = &collection->threads.items[index], *thread = *place;

    memmove(place, place + 1, (--collection->threads.count - index) * sizeof(void *));
    if (collection->profiler->options.thread > 0)
        sb_collection_send_gap(collection, SB_EVENT_FAILED, thread, 0);
    sb_profiler_forget_added(collection->profiler, thread->tid);
    release(collection, thread);
}

static void check_silence(struct sb_collection *collection, struct sb_sampled_thread *thread)
{
    const struct stackbeat_profiler_options *options = &collection->profiler->options;
    uint64_t silent_ns = uncharged_cpu_ns(thread);

    sb_sampled_thread_arm(collection, thread);
    if (silent_ns <
        options->interval_ns + (options->sample_count ? COUNTED_SILENCE_NS : SILENCE_NS))
        return;
    thread->charged_until_cpu_ns += silent_ns;
    thread->written_off_ns += thread->timer ? silent_ns : 0;
    sb_collection_send_gap(collection, SB_EVENT_FAILED, thread, silent_ns);
}

/* Takes the threads in turn, so that a check costs the same however many there are. */
static void check_some(struct sb_collection *collection)
{
    for (size_t left = SB_MIN(collection->threads.count, (size_t)THREADS_PER_CHECK); left; left--) {
        size_t index = collection->next_checked % collection->threads.count;
        struct sb_sampled_thread *thread = collection->threads.items[index];

        collection->next_checked = index;
        if (!sb_sampled_thread_read_cpu(thread)) {
            remove_ended(collection, index);
            continue;
        }
        if (!sb_collection_is_wall(collection))
            check_silence(collection, thread);
        collection->next_checked++;
    }
}

static void follow_listing(struct sb_collection *collection, const sb_id_list *listed)
{
    size_t next = listed->count;

    for (size_t index = collection->threads.count; index-- > 0;) {
        struct sb_sampled_thread *thread = collection->threads.items[index];

        while (next > 0 && listed->items[next - 1] > thread->tid)
            next--;
        /* A listing can miss a thread while others end. */
        if ((next == 0 || listed->items[next - 1] != thread->tid) &&
            !sb_sampled_thread_read_cpu(thread))
            remove_ended(collection, index);
    }
    for (size_t i = 0; i < listed->count; i++)
        sb_collection_add_thread(collection, listed->items[i]);
}

bool sb_collection_check_threads(struct sb_collection *collection)
{
    sb_id_list listed = { 0 };

    check_some(collection);
    if (collection->profiler->options.thread != STACKBEAT_ALL_THREADS)
        return false;
    /* Counting needs no descriptor, so a process whose threads stay the same never sees one. */
    int count = sb_procfs_count_threads(0);
    if (count < 0 || (size_t)count == collection->threads.count + 1)
        return false;
    if (sb_procfs_list_threads(0, &listed) == 0)
        follow_listing(collection, &listed);
    free(listed.items);
    return true;
}
