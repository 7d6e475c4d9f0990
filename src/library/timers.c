#include "library/timers.h"

#include "base/clock.h"
#include "capture/host.h"
#include "library/profilers.h"
#include "library/signal_stacks.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* Waking the sampling thread costs more than a sample does. So threads are checked often at first
 * and after a change, and less often the longer they have stayed the same. */
enum {
    CALM_PER_CHECK_DELAY = 8,
    FIRST_CHECK_DELAY_NS = 1 << 20,
    CHANGED_CHECK_DELAY_NS = 1 << 23,
    IDLE_CHECK_DELAY_NS = 1 << 25, /* while no samples come, their cost can go to checks */
    BUSY_CHECK_DELAY_NS = 1 << 28,
    CHECK_DELAY_NS_PER_LISTED_THREAD = 100000,
};

/* A thread with a small stack works this long unsampled, to show how much of it the work takes. */
#define SMALL_STACK_TRIAL_NS (5 * SB_NS_PER_MS)

struct timed_thread {
    struct sb_blocked_thread listed; /* first, for the roster */
    enum { UNJUDGED, ON_TRIAL, CRAMPED, SAFE, TIMED } state;
    bool was_refused;
    uintptr_t small_stack; /* its lowest address, or 0 */
    uint64_t cpu_ns;
};

static struct timed_thread *thread_at(const struct sb_timers *timers, size_t index)
{
    return (struct timed_thread *)timers->roster.threads.items[index];
}

static void read_clock(struct sb_timers *timers, struct timed_thread *thread)
{
    uint64_t cpu_ns;

    if (sb_own_thread_cpu_ns(thread->listed.tid, &cpu_ns) && cpu_ns > thread->cpu_ns) {
        timers->cpu_ns += cpu_ns - thread->cpu_ns;
        thread->cpu_ns = cpu_ns;
    }
}

uint64_t sb_timers_cpu_ns(struct sb_timers *timers)
{
    for (size_t i = 0; i < timers->roster.threads.count; i++)
        read_clock(timers, thread_at(timers, i));
    return timers->cpu_ns;
}

static void judge_stack(struct sb_timers *timers, struct timed_thread *thread)
{
    read_clock(timers, thread);
    /* Until a thread first runs, the kernel knows nothing of its stack. */
    if (thread->state == UNJUDGED && thread->cpu_ns > 0) {
        thread->small_stack = sb_find_small_stack(thread->listed.tid);
        thread->state = thread->small_stack ? ON_TRIAL : SAFE;
    }
    if (thread->state == ON_TRIAL && thread->cpu_ns >= SMALL_STACK_TRIAL_NS)
        thread->state =
            sb_small_stack_has_room(thread->listed.tid, thread->small_stack) ? SAFE : CRAMPED;
    timers->awaits_first_run |= thread->state == UNJUDGED;
}

static void give_timer(struct sb_timers *timers, struct timed_thread *thread)
{
    struct sb_capture *capture = &timers->profiler->collection.capture;
    uint32_t tid = thread->listed.tid;

    if (thread->state < CRAMPED)
        judge_stack(timers, thread);
    int result =
        thread->state == SAFE ? sb_capture_add_thread(capture, tid, sb_signal_stack_for(tid)) : 0;

    if (thread->state == SAFE && result != -EAGAIN)
        thread->state = TIMED;
    if ((thread->state == CRAMPED || result == -EAGAIN) && !thread->was_refused) {
        thread->was_refused = true;
        capture->refused_threads++;
    }
}

static struct sb_blocked_thread *admit(void *context, uint32_t tid)
{
    struct sb_timers *timers = context;
    const struct stackbeat_profiler *profiler = timers->profiler;
    struct timed_thread *thread = calloc(1, sizeof *thread);

    if (!thread || !sb_own_thread_cpu_ns(tid, &thread->cpu_ns)) {
        free(thread);
        return NULL;
    }
    sb_blocked_thread_init(&thread->listed, tid, 0);
    if (profiler->options.thread > 0)
        thread->cpu_ns = profiler->collection.start_cpu_ns;
    thread->state =
        tid == profiler->starter_tid || sb_threads_have_signal_stacks() ? SAFE : UNJUDGED;
    return &thread->listed;
}

static void dismiss(void *context, struct sb_blocked_thread *thread)
{
    struct stackbeat_profiler *profiler = ((struct sb_timers *)context)->profiler;

    sb_capture_remove_thread(&profiler->collection.capture, thread->tid);
    sb_profiler_forget_added(profiler, thread->tid);
    free(thread);
}

static const struct sb_roster_callbacks roster_callbacks = { admit, dismiss };

/* Counting needs no descriptor, so a process whose threads stay the same never sees one. */
static int count_threads(void *context)
{
    const struct stackbeat_profiler *profiler = ((struct sb_timers *)context)->profiler;

    if (profiler->options.thread == STACKBEAT_ALL_THREADS)
        return sb_procfs_count_threads(0) - 1;
    sb_lock();
    int count = profiler->options.thread > 0 ? 1 : (int)profiler->added.count;
    sb_unlock();
    return count;
}

static int list_candidates(const struct stackbeat_profiler *profiler, sb_id_list *out)
{
    int result = 0;

    if (profiler->options.thread > 0)
        return SB_ARRAY_PUSH(out, (uint32_t)profiler->options.thread);
    /* These two are known even without /proc. */
    if (profiler->options.thread == STACKBEAT_ALL_THREADS)
        return SB_ARRAY_PUSH(out, profiler->starter_tid) ?: SB_ARRAY_PUSH(out, (uint32_t)getpid());
    sb_lock();
    for (size_t i = 0; result == 0 && i < profiler->added.count; i++)
        result = SB_ARRAY_PUSH(out, profiler->added.items[i]);
    sb_unlock();
    return result;
}

static int list_threads(void *context, sb_id_list *out)
{
    const struct sb_timers *timers = context;
    bool is_listed = timers->profiler->options.thread == STACKBEAT_ALL_THREADS &&
                     sb_procfs_list_threads(0, out) == 0;
    int result = is_listed ? 0 : list_candidates(timers->profiler, out);
    uint32_t own_tid = (uint32_t)gettid();
    size_t kept = 0;
    uint64_t cpu_ns;

    if (!is_listed && out->count > 0)
        qsort(out->items, out->count, sizeof *out->items, sb_compare_ids);
    for (size_t i = 0; i < out->count; i++) {
        uint32_t tid = out->items[i];

        if (!is_listed && !sb_own_thread_cpu_ns(tid, &cpu_ns))
            sb_profiler_forget_added(timers->profiler, tid);
        else if (tid != own_tid && (kept == 0 || out->items[kept - 1] != tid))
            out->items[kept++] = tid;
    }
    out->count = kept;
    return result;
}

static int check_threads(struct sb_task *task, struct sb_recording *recording, uint64_t now_ns)
{
    struct sb_timers *timers = (struct sb_timers *)task;
    const struct stackbeat_profiler_options *options = &timers->profiler->options;
    bool sees_births = sb_host.is_wrapped && options->thread == STACKBEAT_ALL_THREADS;
    bool is_urgent =
        options->sample_count != 0 || recording->window.samples == timers->samples_at_check;
    uint64_t longest_ns = is_urgent ? IDLE_CHECK_DELAY_NS : BUSY_CHECK_DELAY_NS;
    uint64_t delay_ns =
        sees_births && !options->sample_count ? BUSY_CHECK_DELAY_NS : FIRST_CHECK_DELAY_NS;

    if (sb_roster_update(&timers->roster, &roster_callbacks, timers, now_ns) &&
        timers->has_checked) {
        timers->calm_since_ns = now_ns - (uint64_t)CALM_PER_CHECK_DELAY * CHANGED_CHECK_DELAY_NS;
        delay_ns =
            SB_MAX(delay_ns, timers->roster.threads.count * CHECK_DELAY_NS_PER_LISTED_THREAD);
    }
    timers->has_checked = true;
    timers->samples_at_check = recording->window.samples;
    timers->awaits_first_run = false;
    for (size_t i = 0; i < timers->roster.threads.count; i++)
        if (thread_at(timers, i)->state != TIMED)
            give_timer(timers, thread_at(timers, i));

    /* Powers of two make profiles wake the sampling thread together. */
    while (delay_ns < longest_ns && !timers->awaits_first_run &&
           2 * delay_ns * CALM_PER_CHECK_DELAY <= now_ns - timers->calm_since_ns)
        delay_ns *= 2;
    task->next_ns = (now_ns / delay_ns + 1) * delay_ns;
    task->slack_ns = delay_ns >= BUSY_CHECK_DELAY_NS ? delay_ns : 0;
    return 0;
}

void sb_timers_follow_owner(struct sb_timers *timers)
{
    if (timers->profiler->options.thread == STACKBEAT_ADDED_THREADS &&
        count_threads(timers) != (int)timers->roster.threads.count)
        timers->task.next_ns = 0;
}

bool sb_timers_lost_their_thread(const struct sb_timers *timers)
{
    return timers->has_checked && timers->profiler->options.thread > 0 &&
           timers->roster.threads.count == 0;
}

static void destroy(struct sb_task *task)
{
    struct sb_timers *timers = (struct sb_timers *)task;

    sb_roster_clear(&timers->roster, &roster_callbacks, timers);
}

int sb_timers_add(struct sb_timers *timers, struct sb_recording *recording,
                  struct stackbeat_profiler *profiler)
{
    *timers = (struct sb_timers){
        .task = { .descriptor = -1, .serve = check_threads, .destroy = destroy },
        .profiler = profiler,
        .choice = { timers, count_threads, list_threads,
                    .joins_late = profiler->options.thread == STACKBEAT_ADDED_THREADS },
        .roster = { .choice = &timers->choice, .looks_for_ends = true },
        .calm_since_ns = sb_now_ns(),
    };
    return sb_recording_add_task(recording, &timers->task);
}
