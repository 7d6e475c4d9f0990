/* The course of a collection, from its first turn to its last. */
#include "library/collection.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/schedule.h"
#include "capture/agent_link.h"
#include "capture/heap_link.h"
#include "capture/host.h"
#include "capture/messages.h"
#include "capture/module_table.h"
#include "capture/safety.h"
#include "engine/builder.h"
#include "library/job_queue.h"
#include "library/profilers.h"
#include "library/relay.h"
#include "library/signal_stacks.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

/* On the wall clock, the one running thread of a profile is captured within this much CPU time. */
#define WALL_TIMER_NS (10 * SB_NS_PER_MS)

/* A profile that waits for a count gives up on a sample after this much CPU time beyond its
 * interval: the thread has the signal blocked, or is in one long system call. */
#define SILENCE_NS (100 * SB_NS_PER_MS)

#define OWN_TIME_STEP_NS (5 * SB_NS_PER_MS)

enum { IMAGE_ID = 1 };

static uint64_t read_start_cpu_ns(int32_t thread)
{
    uint64_t cpu_ns = thread == STACKBEAT_ALL_THREADS ? sb_clock_ns(CLOCK_PROCESS_CPUTIME_ID) : 0;

    if (thread > 0)
        sb_own_thread_cpu_ns((uint32_t)thread, &cpu_ns);
    return cpu_ns;
}

int sb_collection_init(struct sb_collection *collection, uint64_t start_ns,
                       _Atomic uint32_t *wakeups)
{
    const struct stackbeat_profiler_options *options = &collection->profiler->options;

    sb_heap_ignore_thread(true);
    int result = sb_ring_init(&collection->capture.ring);
    sb_heap_ignore_thread(sb_is_in_callback());
    if (result < 0)
        return sb_fail_no_memory();
    collection->capture.ring.wakeups = wakeups;
    collection->start_ns = start_ns;
    collection->end_ns = options->duration_ns ? start_ns + options->duration_ns : UINT64_MAX;
    collection->start_cpu_ns = options->initial_delay_ns ? 0 : read_start_cpu_ns(options->thread);
    return 0;
}

static struct stackbeat_profile_info describe(const struct sb_collection *collection,
                                              uint64_t end_ns)
{
    const struct stackbeat_profiler_options *options = &collection->profiler->options;

    return (struct stackbeat_profile_info){ options->clock, options->interval_ns,
                                            collection->start_ns,
                                            end_ns - SB_MIN(end_ns, collection->start_ns) };
}

static void post_call(struct sb_collection *collection, void (*function)(void *collection))
{
    sb_job_queue_send(&collection->profiler->delivery,
                      &(struct sb_job){ SB_JOB_CALL, .call = { function, collection } });
}

static void deliver_start(void *argument)
{
    const struct sb_collection *collection = argument;
    const struct stackbeat_profile_info info = describe(collection, 0);

    sb_delivery_start(&collection->profiler->delivery, collection->process, &info);
}

static void deliver_end(void *argument)
{
    struct sb_collection *collection = argument;
    struct stackbeat_profiler *profiler = collection->profiler;
    const struct stackbeat_profile_info info = describe(collection, collection->end_ns);

    profiler->delivery.failure = profiler->delivery.failure ?: collection->failure;
    sb_profiler_set_result(profiler, sb_delivery_complete(&profiler->delivery, &info));
    sb_profiler_destroy_hooks(profiler);
    sb_recording_destroy(collection->recording);
    sb_delivery_deinit(&profiler->delivery);
    sb_ring_deinit(&collection->capture.ring);
    sb_profiler_complete(profiler);
}

static bool read_cpu(void *context, const struct sb_process *process, uint64_t *out_ns)
{
    struct sb_collection *collection = context;

    (void)process;
    if (collection->profiler->options.thread != STACKBEAT_ALL_THREADS) {
        *out_ns = sb_timers_cpu_ns(&collection->timers);
        return true;
    }
    *out_ns = sb_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    *out_ns -= SB_MIN(*out_ns, sb_profilers_cpu_ns());
    return true;
}

/* Only one capture can have perf clocks, as their signals look alike. */
static struct sb_collection *perf_holder;

/* A profile at a low rate gives way to one that cannot reach its own without them. */
static bool claim_perf_clocks(struct sb_collection *collection)
{
    const struct sb_capture *capture = &collection->capture;

    if (sb_captures_use_perf()) {
        if (capture->period_ns >= capture->tick_ns ||
            perf_holder->capture.period_ns < capture->tick_ns)
            return false;
        sb_perf_clocks_deinit(&perf_holder->reader.perf_clocks);
        perf_holder->capture.perf_signals = perf_holder->reader.perf_clocks.signals = 0;
    }
    perf_holder = collection;
    return true;
}

/* Under a seccomp filter even asking for a perf clock could kill the program. Only the wrappers see
 * a program take an interest in SIGTRAP. */
static uint8_t choose_perf_signals(struct sb_collection *collection)
{
    if (prctl(PR_GET_SECCOMP) > 0 || sb_agent_link() || !claim_perf_clocks(collection))
        return 0;
    int signals = sb_perf_clocks_check(collection->capture.period_ns);
    return (uint8_t)(SB_MAX(signals, 0) & (sb_host.is_wrapped ? ~0 : SB_PERF_BY_RESERVED));
}

static void set_up_capture(struct sb_collection *collection)
{
    const struct stackbeat_profiler_options *options = &collection->profiler->options;
    struct sb_capture *capture = &collection->capture;

    capture->period_ns = options->clock == STACKBEAT_CLOCK_WALL && options->thread > 0
                             ? SB_MIN(options->interval_ns, WALL_TIMER_NS)
                             : options->interval_ns;
    capture->tick_ns = sb_tick_ns();
    capture->perf_signals = choose_perf_signals(collection);
    capture->measures_pauses = true;
    capture->sends_modules = sb_host.sees_loader;
    capture->image.id = IMAGE_ID;
}

static void destroy_reader(struct sb_task *task)
{
    sb_ring_source_deinit((struct sb_ring_source *)task);
}

static int add_sources(struct sb_collection *collection)
{
    const struct stackbeat_profiler_options *options = &collection->profiler->options;
    struct sb_recording *recording = collection->recording;
    struct sb_ring_source *reader = &collection->reader;
    struct sb_capture *capture = &collection->capture;
    const struct sb_wall_options wall = { &collection->timers.choice, &capture->hooks,
                                          collection->start_ns, .is_driven = true,
                                          .whole_periods = options->thread > 0 };

    sb_ring_source_init(reader, recording, &capture->ring, capture->period_ns, sb_host.signal,
                        capture->perf_signals);
    reader->source.task.destroy = destroy_reader;
    return sb_recording_add_source(recording, &reader->source)
               ?: sb_images_add_own(&reader->images, recording, IMAGE_ID, &collection->process)
               ?: sb_timers_add(&collection->timers, recording, collection->profiler)
               ?: (options->clock == STACKBEAT_CLOCK_WALL ? sb_wall_add(recording, &wall, &collection->wall) : 0)
               ?: sb_account_add(recording, &collection->account);
}

static void set_capturing(struct sb_collection *collection, bool is_capturing)
{
    sb_lock();
    collection->is_capturing = is_capturing;
    collection->has_begun = true;
    sb_sampling_thread_note_change();
    sb_unlock();
}

/* Timers can run out, so the thread that asked for the profile gets one before any newcomer. */
static void follow_all_threads(struct sb_collection *collection)
{
    uint32_t tid = collection->profiler->starter_tid;

    if (tid != (uint32_t)gettid())
        sb_capture_add_thread(&collection->capture, tid, sb_signal_stack_for(tid));
    collection->capture.takes_new_threads = true;
}

static void begin(struct sb_collection *collection)
{
    const struct stackbeat_profiler_options *options = &collection->profiler->options;
    const struct sb_recording_options recording = {
        options->clock == STACKBEAT_CLOCK_WALL ? SB_PROFILE_WALL : SB_PROFILE_CPU,
        options->interval_ns,
        .tolerance_ns = SB_MAX(options->interval_ns, sb_tick_ns()),
        .context = collection,
        .post = sb_collection_post,
        .read_process_cpu = read_cpu,
    };

    collection->slot_ns = collection->round_ns = collection->covered_until_ns =
        collection->start_ns;
    collection->own_cpu_ns = sb_profilers_cpu_ns();
    collection->start_cpu_ns = collection->start_cpu_ns ?: read_start_cpu_ns(options->thread);
    if (sb_is_traced())
        sb_captures_time_user_only();
    set_up_capture(collection);
    collection->failure = sb_recording_create(&recording, &collection->recording)
                              ?: add_sources(collection)
                              ?: (sb_capture_start(&collection->capture) ? 0 : -EBUSY);
    if (!collection->failure && options->thread == STACKBEAT_ALL_THREADS)
        follow_all_threads(collection);
    sb_families_collection_begins(collection);
    post_call(collection, deliver_start);
    set_capturing(collection, collection->failure == 0);
    if (collection->failure)
        return;
    if (options->thread == STACKBEAT_ALL_THREADS)
        collection->process->covered_ns =
            collection->start_cpu_ns - SB_MIN(collection->start_cpu_ns, collection->own_cpu_ns);
    if (collection->wall)
        sb_wall_set_end(collection->wall, collection->end_ns);
    /* The samples to come are judged by what changes after this look. */
    if (!collection->capture.sends_modules)
        sb_collection_post_modules(collection);
}

/* Takes the items up to the first whose period ends after `until_ns`. */
static sb_item_requests take_items(struct stackbeat_profiler *profiler, uint64_t until_ns)
{
    sb_item_requests *waiting = &profiler->item_requests, taken = { 0 };
    size_t count = 0;

    sb_lock();
    while (count < waiting->count && waiting->items[count].end_ns <= until_ns)
        count++;
    if (count == waiting->count) {
        taken = *waiting;
        *waiting = (sb_item_requests){ 0 };
    } else if (count > 0 && SB_ARRAY_RESERVE(&taken, count) == 0) {
        memcpy(taken.items, waiting->items, (taken.count = count) * sizeof *taken.items);
        memmove(waiting->items, waiting->items + count,
                (waiting->count -= count) * sizeof *taken.items);
    }
    sb_unlock();
    return taken;
}

/* An item follows the samples of its period. Those of a sleep are complete only once it is over. */
static void post_items(struct sb_collection *collection)
{
    bool waits = collection->wall && collection->is_capturing;
    sb_item_requests items =
        take_items(collection->profiler, waits ? sb_now_ns() - SB_LABEL_DELAY_NS : SB_NEVER);

    if (items.count > 0 && collection->process)
        sb_recording_catch_up(collection->recording);
    for (size_t i = 0; i < items.count && collection->process; i++)
        if (items.items[i].whole_profile || items.items[i].end_ns <= collection->end_ns)
            sb_collection_post(collection,
                               &(struct sb_job){ SB_JOB_ITEM, .process = collection->process,
                                                 .data = &items.items[i],
                                                 .data_bytes = sizeof *items.items });
    free(items.items);
}

/* Blocked threads send nothing themselves. */
static void prepare_wall_round(struct sb_collection *collection)
{
    struct sb_capture *capture = &collection->capture;

    if (capture->sends_modules && capture->epoch_sent != sb_module_table.epoch)
        sb_capture_send_image(capture);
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
    collection->counted += sb_collection_counts_rounds(collection);
    /* The end comes first, or a last round that is late would charge time beyond it. */
    if (sb_collection_counts_rounds(collection) && sb_collection_has_enough(collection))
        collection->end_ns = SB_MIN(collection->end_ns, collection->covered_until_ns);
    if (collection->wall) {
        prepare_wall_round(collection);
        sb_wall_set_end(collection->wall, collection->end_ns);
        collection->failure = sb_wall_round(collection->wall, collection->covered_until_ns);
    }
    collection->slot_ns =
        sb_grid_next(collection->slot_ns, options->interval_ns, sb_now_ns() - offset_ns);
    collection->round_ns =
        collection->slot_ns + (uint64_t)(sb_schedule_draw() * (double)options->interval_ns);
}

static void give_up_on_silence(struct sb_collection *collection)
{
    const struct stackbeat_profiler_options *options = &collection->profiler->options;
    uint64_t silent_ns = 0;

    if (options->sample_count == 0 || sb_collection_counts_rounds(collection) ||
        sb_shortfall_ns(&collection->process->shortfall) < options->interval_ns + SILENCE_NS)
        return;
    collection->swallowed_ns = &silent_ns;
    sb_recording_flush(collection->recording);
    sb_account_settle(collection->account);
    collection->swallowed_ns = NULL;
    if (silent_ns > 0)
        sb_collection_post_failure(collection, SB_GAP_NO_SIGNAL, silent_ns);
}

/* A CPU profile of all threads adds up to the process's time, of which this thread's is a part. */
static void declare_own_time(struct sb_collection *collection, uint64_t least_ns)
{
    if (collection->wall || collection->profiler->options.thread != STACKBEAT_ALL_THREADS)
        return;
    uint64_t used_ns = sb_profilers_cpu_ns() - collection->own_cpu_ns;

    if (used_ns < least_ns)
        return;
    collection->own_cpu_ns += used_ns;
    sb_recording_add_gap(collection->recording, collection->process, 0, SB_GAP_PROFILER,
                         SB_MIN(sb_now_ns(), collection->end_ns), used_ns);
}

static void follow_owner(struct sb_collection *collection)
{
    uint32_t hook_count = collection->capture.hooks.count;

    if (hook_count != collection->hook_count)
        sb_recording_outdate_stacks(collection->recording);
    collection->hook_count = hook_count;
    if (hook_count > SB_PART_FIRST_UNWINDER)
        sb_relay_offer(&collection->capture, sb_agent_link());
    if (sb_module_table.has_liburing)
        sb_captures_time_user_only();
    if (sb_host.times_user_only)
        sb_image_note_user_only(sb_images_find(&collection->reader.images, IMAGE_ID));
    if (sb_host.forbids_perf)
        collection->reader.perf_clocks.signals = 0;
    sb_timers_follow_owner(&collection->timers);
}

static bool is_over(const struct sb_collection *collection)
{
    return collection->profiler->stop_requested || collection->failure ||
           sb_timers_lost_their_thread(&collection->timers) ||
           sb_collection_has_enough(collection) || sb_now_ns() >= collection->end_ns;
}

uint64_t sb_collection_take_turn(struct sb_collection *collection)
{
    const struct stackbeat_profiler_options *options = &collection->profiler->options;
    bool has_rounds = options->clock == STACKBEAT_CLOCK_WALL || options->before_sample;

    if (!collection->has_begun && sb_now_ns() < collection->start_ns)
        return collection->profiler->stop_requested ? 0 : collection->start_ns;
    if (!collection->has_begun)
        begin(collection);
    if (is_over(collection))
        return 0;
    follow_owner(collection);
    /* The ring's reader comes first. A wake-up may have been for it, and looking costs little. */
    sb_recording_serve(collection->recording, &(bool){ true }, collection->wall ? 0 : 1);
    if (has_rounds && sb_now_ns() >= collection->round_ns && !is_over(collection))
        run_round(collection);
    post_items(collection);
    give_up_on_silence(collection);
    declare_own_time(collection, OWN_TIME_STEP_NS);
    if (collection->trim_ns && sb_now_ns() >= collection->trim_ns) {
        collection->trim_ns = 0;
        sb_ring_trim(&collection->capture.ring);
    }
    if (is_over(collection))
        return 0;
    return SB_MIN(SB_MIN(sb_recording_due_ns(collection->recording), collection->end_ns),
                  has_rounds ? collection->round_ns : SB_NEVER);
}

static void settle(struct sb_collection *collection)
{
    struct sb_recording *recording = collection->recording;
    struct stackbeat_statistics *statistics = &collection->profiler->statistics;

    sb_recording_end(recording);
    if (collection->wall) {
        prepare_wall_round(collection);
        sb_wall_set_end(collection->wall, collection->end_ns);
    }
    sb_recording_flush(recording);
    sb_account_settle(collection->account);
    declare_own_time(collection, 0);
    if (collection->profiler->options.thread > 0 &&
        sb_timers_lost_their_thread(&collection->timers))
        sb_collection_post_failure(collection, SB_GAP_ENDS, 0);
    collection->clock = recording->clocks[SB_CLOCK_SLOT_PERF];
    collection->failure = collection->failure ?: recording->failure;
    sb_lock();
    statistics->samples_dropped += recording->window.lost_samples;
    statistics->threads_refused += collection->capture.refused_threads;
    sb_unlock();
}

void sb_collection_finish(struct sb_collection *collection)
{
    bool was_capturing = collection->is_capturing;

    if (!sb_collection_has_enough(collection))
        collection->end_ns = SB_MIN(collection->end_ns, sb_now_ns());
    if (!collection->has_begun) {
        collection->start_ns = collection->end_ns;
        post_call(collection, deliver_start);
    }
    set_capturing(collection, false);
    sb_families_collection_ends(collection);
    sb_relay_withdraw(&collection->capture);
    sb_capture_stop(&collection->capture);
    if (was_capturing)
        settle(collection);
    post_items(collection);
    if (collection->recording)
        sb_recording_remove_tasks(collection->recording);
    free(collection->modules.entries.items);
    post_call(collection, deliver_end);
}
