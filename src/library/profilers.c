#include "library/profilers.h"

#include "base/clock.h"
#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>

#define BEGIN_WAIT_NS SB_NS_PER_S

/* Owners add at the head, and only the sampling thread removes. So it can walk on without the lock.
 */
static struct stackbeat_profiler *_Atomic running;
static size_t unfinished_count;
static uint64_t earlier_cpu_ns;

struct stackbeat_profiler *sb_profilers_running(void)
{
    return running;
}

bool sb_profilers_are_unfinished(void)
{
    return unfinished_count > 0;
}

void sb_profilers_add(struct stackbeat_profiler *profiler)
{
    profiler->state = SB_PROFILER_RUNNING;
    profiler->next = running;
    running = profiler;
    unfinished_count++;
    sb_sampling_thread_note_change();
}

void sb_profilers_remove(struct stackbeat_profiler *profiler)
{
    sb_lock();
    struct stackbeat_profiler *before = running;
    if (before == profiler) {
        running = profiler->next;
    } else {
        while (before->next != profiler)
            before = before->next;
        before->next = profiler->next;
    }
    profiler->state = SB_PROFILER_ENDING;
    sb_unlock();
}

void sb_profiler_complete(struct stackbeat_profiler *profiler)
{
    sb_lock();
    bool abandoned = profiler->abandoned;
    profiler->state = SB_PROFILER_COMPLETED;
    unfinished_count--;
    sb_announce_change();
    sb_sampling_thread_wake();
    sb_unlock();
    if (abandoned)
        sb_profiler_free(profiler);
}

void sb_profilers_after_fork(void)
{
    for (struct stackbeat_profiler *profiler = running; profiler; profiler = profiler->next)
        sb_ring_deinit(&profiler->collection.capture.ring);
    running = NULL;
    unfinished_count = 0;
    earlier_cpu_ns = 0;
}

uint64_t sb_profilers_cpu_ns(void)
{
    return earlier_cpu_ns + sb_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

void sb_profilers_set_serving(bool is_serving)
{
    uint64_t cpu_ns = sb_clock_ns(CLOCK_THREAD_CPUTIME_ID);

    earlier_cpu_ns += is_serving ? -cpu_ns : cpu_ns;
}

void sb_profiler_set_result(struct stackbeat_profiler *profiler, int result)
{
    profiler->result = result;
    snprintf(profiler->error, sizeof profiler->error, "%s", sb_last_error());
}

void sb_profiler_destroy_hooks(struct stackbeat_profiler *profiler)
{
    sb_unwinders_deinit(&profiler->unwinders,
                        profiler->collection.capture.hooks.count - SB_PART_FIRST_UNWINDER);
    if (profiler->builder.destroy)
        profiler->builder.destroy(profiler->builder.context);
}

void sb_profiler_free(struct stackbeat_profiler *profiler)
{
    free(profiler->added.items);
    free(profiler->item_requests.items);
    free(profiler);
}

bool sb_profiler_has_completed(struct stackbeat_profiler *profiler)
{
    sb_lock();
    bool completed = profiler->state == SB_PROFILER_COMPLETED;
    sb_unlock();
    return completed;
}

/* Returns the count if it is not there. */
static size_t find_added(const struct stackbeat_profiler *profiler, uint32_t tid)
{
    size_t index = 0;

    while (index < profiler->added.count && profiler->added.items[index] != tid)
        index++;
    return index;
}

bool sb_profiler_covers(const struct stackbeat_profiler *profiler, uint32_t tid)
{
    return profiler->options.thread == STACKBEAT_ALL_THREADS ||
           profiler->options.thread == (int32_t)tid ||
           find_added(profiler, tid) < profiler->added.count;
}

void sb_profiler_forget_added(struct stackbeat_profiler *profiler, uint32_t tid)
{
    sb_id_list *added = &profiler->added;

    sb_lock();
    size_t index = find_added(profiler, tid);
    if (index < added->count)
        added->items[index] = added->items[--added->count];
    sb_unlock();
}

static bool has_profiler_about_to_begin(void)
{
    for (const struct stackbeat_profiler *profiler = sb_profilers_running(); profiler;
         profiler = profiler->next)
        if (!profiler->collection.has_begun && profiler->start_ns <= sb_now_ns())
            return true;
    return false;
}

void sb_profilers_wait_until_begun(void)
{
    uint64_t deadline_ns = sb_now_ns() + BEGIN_WAIT_NS;

    while (has_profiler_about_to_begin() && sb_wait_for_change(deadline_ns))
        continue;
}
