/* The course of a collection, from its first turn to its last. */
#include "library/collection.h"

#include "base/clock.h"
#include "base/schedule.h"
#include "library/event_queue.h"
#include "library/profiler.h"
#include "library/sampling_thread.h"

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

/* On the wall clock, a running thread is captured within this much of its CPU time. */
#define WALL_TIMER_NS (10 * SB_NS_PER_MS)

uint64_t sb_collection_read_cpu(int32_t thread)
{
    uint64_t cpu_ns = 0;

    if (thread == STACKBEAT_ALL_THREADS)
        return sb_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    if (thread > 0)
        sb_thread_cpu_ns((uint32_t)thread, &cpu_ns);
    return cpu_ns;
}

static void send_info(struct sb_collection *collection, enum sb_event_kind kind,
                      uint64_t duration_ns)
{
    const struct stackbeat_profiler_options *options = &collection->profiler->options;

    sb_event_send(&(struct sb_event){
        .kind = kind,
        .profiler = collection->profiler,
        .info = { options->clock, options->interval_ns, collection->start_ns, duration_ns },
    });
}

static void add_chosen_threads(struct sb_collection *collection)
{
    struct stackbeat_profiler *profiler = collection->profiler;

    for (;;) {
        sb_lock();
        bool more = profiler->added_taken < profiler->added.count;
        uint32_t tid = more ? profiler->added.items[profiler->added_taken++] : 0;
        sb_unlock();
        if (!more)
            return;
        sb_collection_add_thread(collection, tid);
    }
}

static void begin(struct sb_collection *collection)
{
    struct stackbeat_profiler *profiler = collection->profiler;
    const struct stackbeat_profiler_options *options = &profiler->options;

    collection->capture = (struct sb_capture){
        .ring = collection->instruments->ring,
        .period_ns = sb_collection_is_wall(collection) ? SB_MIN(options->interval_ns, WALL_TIMER_NS)
                                                       : options->interval_ns,
        .tick_ns = sb_tick_ns(),
        .hook = sb_capture_hooks_run_in_handler,
        .hook_context = &profiler->hooks,
        .hook_max_bytes = SB_CAPTURED_MAX_BYTES,
        .measure_pauses = true,
    };
    collection->ring_losses_seen = collection->capture.ring.shared->lost_samples;
    collection->slot_ns = collection->round_ns = collection->covered_until_ns =
        collection->start_ns;
    collection->calm_since_ns = collection->start_ns;
    collection->own_cpu_ns = sb_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if (collection->start_cpu_ns == 0)
        collection->start_cpu_ns = sb_collection_read_cpu(options->thread);

    /* These two are known even without /proc. */
    if (options->thread == STACKBEAT_ALL_THREADS) {
        sb_collection_add_thread(collection, profiler->starter_tid);
        sb_collection_add_thread(collection, (uint32_t)getpid());
    } else if (options->thread > 0) {
        sb_collection_add_thread(collection, (uint32_t)options->thread);
    }
    collection->phase = SB_COLLECTION_RUNNING;
    /* The samples to come are judged by what changes after this look. */
    if (collection->instruments->loader.version == 0)
        sb_loader_view_look(&collection->instruments->loader);
    send_info(collection, SB_EVENT_STARTED, 0);
}

static void disarm(struct sb_collection *collection)
{
    collection->end_ns = SB_MIN(collection->end_ns, sb_now_ns());
    collection->own_cpu_ns = sb_clock_ns(CLOCK_THREAD_CPUTIME_ID) - collection->own_cpu_ns;
    collection->end_cpu_ns = sb_collection_read_cpu(collection->profiler->options.thread);
    for (size_t i = 0; i < collection->threads.count; i++) {
        sb_sampled_thread_disarm(collection->threads.items[i]);
        sb_sampled_thread_read_cpu(collection->threads.items[i]);
    }
    collection->phase = SB_COLLECTION_DISARMED;
}

/* Requires: the lock, and the items taken before have been sent. */
static void take_items(struct sb_collection *collection)
{
    sb_item_requests emptied = collection->items;

    collection->items = collection->profiler->item_requests;
    collection->profiler->item_requests = emptied;
}

static void send_items(struct sb_collection *collection)
{
    for (size_t i = 0; i < collection->items.count; i++) {
        const struct sb_item_request *request = &collection->items.items[i];

        if (request->whole_profile || request->end_ns <= collection->end_ns)
            sb_event_send(&(struct sb_event){ .kind = SB_EVENT_ITEM,
                                              .profiler = collection->profiler,
                                              .data = { { request, sizeof *request } } });
    }
    collection->items.count = 0;
}

static bool is_over(const struct sb_collection *collection)
{
    bool lost_its_thread = collection->profiler->options.thread > 0 && !collection->threads.count;

    return collection->stopping || lost_its_thread || sb_collection_has_enough(collection) ||
           sb_now_ns() >= collection->end_ns;
}

void sb_collection_before_drain(struct sb_collection *collection)
{
    if (collection->phase == SB_COLLECTION_WAITING && sb_now_ns() >= collection->start_ns)
        begin(collection);
    sb_lock();
    collection->stopping = collection->profiler->stop_requested;
    if (collection->phase == SB_COLLECTION_RUNNING)
        take_items(collection);
    sb_unlock();

    if (collection->phase == SB_COLLECTION_RUNNING) {
        if (collection->profiler->options.thread == STACKBEAT_ADDED_THREADS)
            add_chosen_threads(collection);
        if (is_over(collection))
            disarm(collection);
    } else if (collection->stopping) {
        collection->start_ns = collection->end_ns = sb_now_ns();
        collection->phase = SB_COLLECTION_DISARMED;
        send_info(collection, SB_EVENT_STARTED, 0);
    }
}

/* Returns the weight that a capture has for its collection; 0 if it is not wanted. */
static uint64_t weigh_capture(struct sb_collection *collection, struct sb_sampled_thread *thread,
                              uint64_t cpu_weight_ns)
{
    if (sb_collection_is_wall(collection)) {
        uint64_t owed_ns = thread->owed_ns;

        thread->owed_ns = 0;
        if (collection->profiler->options.interval_ns > 2 * WALL_TIMER_NS)
            sb_sampled_thread_disarm(thread);
        return owed_ns;
    }
    uint64_t counted_ns = SB_MIN(cpu_weight_ns, thread->written_off_ns);
    thread->written_off_ns = 0;
    thread->charged_until_cpu_ns += cpu_weight_ns - counted_ns;
    return cpu_weight_ns - counted_ns;
}

/* Acts on what earlier walks of this thread found. */
static void adjust_copies(struct sb_collection *collection, struct sb_sampled_thread *thread,
                          const struct sb_sample_info *info, const struct sb_snapshot *snapshot)
{
    bool was_cut = atomic_exchange(&thread->delivery.stack_was_cut, false);
    bool is_foreign = info->flags & SB_SAMPLE_FOREIGN_STACK;
    uintptr_t top = atomic_exchange(&thread->delivery.stack_top, 0);

    if (was_cut && is_foreign)
        sb_sample_record_copy_more(&collection->capture.ring, snapshot);
    if (!thread->timer || is_foreign)
        return;
    if (was_cut && thread->stack_top == SB_TOP_LOWERED) {
        /* That top belonged to a fiber inside the thread's stack. A new timer forgets it. */
        thread->stack_top = SB_TOP_KEPT;
        sb_sampled_thread_disarm(thread);
        sb_sampled_thread_arm(collection, thread);
    } else if (top != 0 && thread->stack_top != SB_TOP_KEPT) {
        thread->stack_top = SB_TOP_LOWERED;
        sb_sampler_set_stack_top(thread->timer, top);
    }
}

void sb_collection_take_record(struct sb_collection *collection, const struct sb_sample_info *info,
                               struct sb_snapshot *snapshot)
{
    struct sb_sampled_thread *thread = sb_collection_find_thread(collection, snapshot->tid);

    if (!thread)
        return;
    snapshot->weight_ns = weigh_capture(collection, thread, snapshot->weight_ns);
    if (snapshot->weight_ns == 0)
        return;
    sb_collection_send_sample(collection, SB_EVENT_SAMPLE, thread, snapshot, info->pause_ns, false);
    adjust_copies(collection, thread, info, snapshot);
}

static void check_threads(struct sb_collection *collection)
{
    bool is_urgent = collection->profiler->options.sample_count != 0 ||
                     sb_collection_is_wall(collection) ||
                     collection->charged_ns == collection->charged_at_check_ns;
    uint64_t longest_ns = is_urgent ? IDLE_CHECK_DELAY_NS : BUSY_CHECK_DELAY_NS;
    uint64_t delay_ns = FIRST_CHECK_DELAY_NS, now_ns = sb_now_ns();

    collection->charged_at_check_ns = collection->charged_ns;
    collection->awaits_first_run = false;
    if (sb_collection_check_threads(collection) && collection->check_ns != 0) {
        collection->calm_since_ns =
            now_ns - (uint64_t)CALM_PER_CHECK_DELAY * CHANGED_CHECK_DELAY_NS;
        delay_ns = SB_MAX(delay_ns, collection->threads.count * CHECK_DELAY_NS_PER_LISTED_THREAD);
    }
    /* Powers of two make collections wake the sampling thread together. */
    while (delay_ns < longest_ns && !collection->awaits_first_run &&
           2 * delay_ns * CALM_PER_CHECK_DELAY <= now_ns - collection->calm_since_ns)
        delay_ns *= 2;
    collection->check_ns = (now_ns / delay_ns + 1) * delay_ns;
}

/* The slots keep to the grid. The round's place in its slot is random, or it could stay in step
 * with periodic work. */
static void run_round(struct sb_collection *collection)
{
    const struct stackbeat_profiler_options *options = &collection->profiler->options;
    uint64_t offset_ns = collection->round_ns - collection->slot_ns;

    if (options->before_sample)
        options->before_sample(options->context);
    collection->covered_until_ns = collection->slot_ns + options->interval_ns;
    if (sb_collection_is_wall(collection))
        sb_collection_wall_round(collection, false);
    collection->counted += sb_collection_counts_rounds(collection);
    collection->slot_ns =
        sb_grid_next(collection->slot_ns, options->interval_ns, sb_now_ns() - offset_ns);
    collection->round_ns =
        collection->slot_ns + (uint64_t)(sb_schedule_draw() * (double)options->interval_ns);
}

uint64_t sb_collection_after_drain(struct sb_collection *collection)
{
    bool has_rounds =
        sb_collection_is_wall(collection) || collection->profiler->options.before_sample;

    if (collection->phase != SB_COLLECTION_RUNNING)
        return collection->phase == SB_COLLECTION_WAITING ? collection->start_ns : 0;
    send_items(collection);
    if (sb_now_ns() >= collection->check_ns)
        check_threads(collection);
    if (has_rounds && sb_now_ns() >= collection->round_ns && !is_over(collection))
        run_round(collection);
    if (is_over(collection))
        return 1;
    uint64_t next_ns = SB_MIN(collection->check_ns, collection->end_ns);
    return has_rounds ? SB_MIN(next_ns, collection->round_ns) : next_ns;
}

/* What the process used beyond all weights: this thread's time, and that of threads too brief to be
 * found. Up to an interval more or less is the rounding of samples, which evens out over profiles.
 */
static void settle_process(struct sb_collection *collection)
{
    const struct stackbeat_profiler_options *options = &collection->profiler->options;
    uint64_t expected_ns = collection->start_cpu_ns + collection->charged_ns;
    uint64_t rest_ns = collection->own_cpu_ns;

    if (options->thread != STACKBEAT_ALL_THREADS || sb_collection_is_wall(collection) ||
        sb_collection_has_enough(collection))
        return;
    if (collection->end_cpu_ns > expected_ns + rest_ns + options->interval_ns)
        rest_ns = collection->end_cpu_ns - expected_ns;
    sb_collection_send_gap(collection, SB_EVENT_UNSAMPLED, NULL, rest_ns);
}

void sb_collection_finish(struct sb_collection *collection)
{
    struct stackbeat_profiler *profiler = collection->profiler;
    bool began = collection->capture.period_ns != 0;
    uint64_t end_ns = collection->end_ns;

    if (began && sb_collection_is_wall(collection)) {
        sb_collection_wall_round(collection, true);
        if (sb_collection_has_enough(collection))
            end_ns = SB_MAX(end_ns, collection->covered_until_ns);
    }
    sb_collection_remove_threads(collection);
    if (began)
        settle_process(collection);

    send_items(collection);
    sb_lock();
    take_items(collection);
    /* The ring does not know whose samples it had no room for. */
    if (began)
        profiler->statistics.samples_dropped +=
            collection->capture.ring.shared->lost_samples - collection->ring_losses_seen;
    sb_unlock();
    send_items(collection);
    free(collection->items.items);
    send_info(collection, SB_EVENT_COMPLETED, end_ns - SB_MIN(end_ns, collection->start_ns));
}
