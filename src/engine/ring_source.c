#include "engine/ring_source.h"

#include "base/clock.h"
#include "capture/cpu.h"
#include "capture/target.h"
#include "engine/relay.h"

#include <limits.h>
#include <string.h>

/* Drains are as rare as the ring allows: waking costs more than a walk, and a batch runs warm. */
#define MIN_DRAIN_INTERVAL_NS (2 * SB_NS_PER_MS)
#define SWEEP_INTERVAL_NS (200 * SB_NS_PER_MS)

#define FIRST_SILENCE_NS SB_NS_PER_MS
#define MAX_SILENCE_NS SB_NS_PER_S
#define BIRTH_CLOCKS_NS (20 * SB_NS_PER_S)
#define PERF_TRIAL_NS (2500 * SB_NS_PER_MS)

enum { IMAGES_HEARD_PER_DRAIN = 16, FUTEX_WAKE_SHARED = 1 };

/* The ring is the target's to write, so nothing in it may weigh more than the time so far. */
static uint64_t max_weight_ns(const struct sb_ring_source *source, uint64_t now_ns)
{
    return now_ns - source->start_ns + 2 * source->recording->options.period_ns + SB_NS_PER_S / 10;
}

static int read_sample(struct sb_ring_source *source, const struct sb_record *header,
                       const void *bytes)
{
    struct sb_recording *recording = source->recording;
    struct sb_ring_sample sample;
    struct sb_snapshot *snapshot = &sample.snapshot;
    struct sb_image *image = NULL;
    uint64_t now_ns = sb_now_ns();
    bool is_valid = sb_sample_record_read(header, bytes, &sample);

    /* A process in a time namespace has another clock. */
    if (is_valid && (snapshot->time_ns < source->start_ns || snapshot->time_ns > now_ns))
        snapshot->time_ns = now_ns;
    if (is_valid && sb_recording_learn_python(recording, snapshot) == 0 &&
        snapshot->value <= (snapshot->event ? SB_EVENT_MAX_VALUE : max_weight_ns(source, now_ns)))
        image = sb_images_find(&source->images, (uint32_t)(sample.info.tag >> 32));
    /* Against other modules than its own, a sample could get wrong names. */
    if (!image || sample.info.tag != sb_image_tag(image->id, image->epoch)) {
        sb_recording_count(recording, (struct sb_window_counts){ .lost_samples = 1 });
        return 0;
    }
    uint32_t flags = sample.info.flags, wanted = flags & source->perf_clocks.signals;
    if (wanted && !recording->ended)
        sb_perf_clocks_add(&source->perf_clocks, image, snapshot->tid,
                           wanted == SB_PERF_BY_TRAP ? SB_PERF_BY_TRAP : SB_PERF_BY_RESERVED);
    sample.info.flags &= ~(uint32_t)(SB_SAMPLE_IN_STEP | SB_SAMPLE_REVOKES |
                                     (image->process->is_own ? 0 : SB_SAMPLE_RELAYED));
    if (!snapshot->event && !(sample.info.flags & SB_SAMPLE_RELAYED) &&
        !sb_tick_locks_judge(&source->tick_locks, image, &sample))
        return 0;
    if (flags & SB_SAMPLE_PERF_CLOCK) {
        sb_recording_name_clock(recording, SB_CLOCK_SLOT_PERF, "perf");
        source->perf_sampled_ns += snapshot->value;
    } else {
        sb_recording_name_clock(recording, SB_CLOCK_SLOT_TIMER, "timer");
    }

    struct sb_job job = { SB_JOB_WALK, .process = image->process, .snapshot = *snapshot,
                          .info = sample.info };
    if (flags & SB_SAMPLE_FOREIGN_STACK)
        job.foreign_bytes = &sb_ring_settings(source->ring)->foreign_stack_bytes;
    return sb_recording_add_snapshot(recording, &job);
}

/* A process in a time namespace has another clock. */
static uint64_t time_of(const struct sb_ring_source *source, const struct sb_record *header)
{
    uint64_t now_ns = sb_now_ns();

    return header->time_ns < source->start_ns ? now_ns : SB_MIN(header->time_ns, now_ns);
}

static int read_message(struct sb_ring_source *source, const struct sb_record *header,
                        const void *bytes)
{
    __auto_type copy = &source->images.record;

    if (header->size_bytes < sizeof(struct sb_message_record))
        return 0;
    int result = SB_ARRAY_RESERVE(copy, header->size_bytes);
    if (result < 0)
        return result;
    struct sb_message_record *record = memcpy(copy->items, bytes, header->size_bytes);
    struct sb_image *image = sb_images_find(&source->images, record->image);
    size_t size_bytes = header->size_bytes - sizeof *record;
    struct sb_item_request *request = (struct sb_item_request *)(record + 1);

    if (image && record->message == SB_MESSAGE_WALKED)
        image->relays_samples = true;
    if (image && record->message == SB_MESSAGE_WALKED && !source->recording->paused)
        return sb_relay_add(source->recording, image->process, record + 1, size_bytes,
                            max_weight_ns(source, sb_now_ns()));
    if (image && record->message == SB_MESSAGE_LOCK_CHARGES)
        return sb_board_reader_add_charges(&source->locks, source->recording, image->process,
                                           time_of(source, header), record + 1, size_bytes);
    if (!image || record->message != SB_MESSAGE_ITEM || size_bytes != sizeof *request)
        return 0;
    request->item.name[STACKBEAT_MAX_NAME_BYTES] = request->item.text[STACKBEAT_MAX_TEXT_BYTES] =
        '\0';
    return sb_recording_submit(source->recording,
                               &(struct sb_job){ SB_JOB_ITEM, .process = image->process,
                                                 .data = request, .data_bytes = size_bytes });
}

static int read_releases(struct sb_ring_source *source, const struct sb_record *header,
                         const void *bytes)
{
    const struct sb_release_record *record = bytes;
    struct sb_release releases[SB_RELEASES_PER_RECORD];
    const struct sb_image *image =
        header->size_bytes > sizeof *record ? sb_images_find(&source->images, record->image) : NULL;

    if (!image)
        return 0;
    struct sb_job job = { SB_JOB_RELEASE, .process = image->process, .data = releases,
                          .data_bytes =
                              SB_MIN(header->size_bytes - sizeof *record, sizeof releases) };

    job.snapshot.time_ns = time_of(source, header);
    memcpy(releases, record + 1, job.data_bytes);
    return sb_recording_submit(source->recording, &job);
}

static void serve_request(struct sb_ring_source *source, const struct sb_record *header,
                          const void *bytes)
{
    struct sb_ring_settings *settings = sb_ring_settings(source->ring);

    if (header->size_bytes < sizeof(struct sb_request_record))
        return;
    const struct sb_request_record request = *(const volatile struct sb_request_record *)bytes;
    struct sb_image *image = sb_images_find(&source->images, request.image);

    if (image && request.request == SB_REQUEST_NO_TRAP) {
        image->takes_no_trap |= request.subject == 0;
        sb_perf_clocks_leave_trap(&source->perf_clocks, image, (uint32_t)request.subject);
    } else if (image && request.request == SB_REQUEST_NO_PERF) {
        image->takes_no_perf = true;
        sb_perf_clocks_remove(&source->perf_clocks, image->process);
    } else if (request.request == SB_REQUEST_BIRTH_CLOCK) {
        if (image && !source->recording->ended)
            sb_perf_clocks_add_at_birth(&source->perf_clocks, image, (uint32_t)request.subject,
                                        request.period_ns);
    } else if (source->serve_request) {
        source->serve_request(source, &request, image);
    }
    settings->requests_served++;
    settings->reader_is_slow = false;
    SB_SYSCALL(SYS_futex, &settings->requests_served, FUTEX_WAKE_SHARED, INT_MAX);
}

static void read_record(void *context, const struct sb_record *header, const void *bytes)
{
    struct sb_ring_source *source = context;
    int result = 0;

    if (header->type == SB_RECORD_IMAGE)
        result = sb_images_read_record(&source->images, source->recording, header, bytes);
    else if (header->type == SB_RECORD_MESSAGE)
        result = read_message(source, header, bytes);
    else if (header->type == SB_RECORD_RELEASE)
        result = read_releases(source, header, bytes);
    else if (header->type == SB_RECORD_REQUEST)
        serve_request(source, header, bytes);
    else
        result = read_sample(source, header, bytes);
    if (result != 0)
        source->failure = result;
}

static size_t drain(struct sb_ring_source *source)
{
    /* Serving a request may have all sources catch up. */
    if (source->is_draining)
        return 0;
    source->failure = 0;
    source->is_draining = true;
    size_t read_bytes = sb_ring_drain(source->ring, read_record, source);
    uint32_t lost = (uint32_t)atomic_exchange(&sb_ring_settings(source->ring)->lost_samples, 0);

    source->is_draining = false;
    if (sb_ring_settings(source->ring)->events_have_stalled)
        sb_ring_settings(source->ring)->events_have_stalled = false;
    sb_recording_count(source->recording, (struct sb_window_counts){ .lost_samples = lost });
    return read_bytes;
}

/* A thread asks for a perf clock at a tick, and one that works in step with the tick never meets
 * any. It shows as CPU time that no sample covers. Looks that find nothing become rarer. */
static void find_silent_threads(struct sb_ring_source *source, struct sb_image *image)
{
    struct sb_process *process = image->process;

    if (image->takes_no_perf || image->in_other_pid_namespace)
        return;
    sb_process_check_cover(source->recording, process);
    uint64_t missing_ns = sb_shortfall_ns(&process->shortfall);

    image->silence_ns = SB_MIN(image->silence_ns, missing_ns);
    image->silence_allowed_ns = SB_MAX(image->silence_allowed_ns, FIRST_SILENCE_NS);
    if (missing_ns - image->silence_ns < image->silence_allowed_ns)
        return;
    image->silence_ns = missing_ns;
    if (!sb_perf_clocks_add_to_silent(&source->perf_clocks, image))
        image->silence_allowed_ns = SB_MIN(2 * image->silence_allowed_ns, MAX_SILENCE_NS);
}

/* A rate that the timer can reach costs less on it, but it takes many samples to find a thread in
 * step with the tick. So perf clocks serve until those would be too few to matter. */
static enum sb_perf_offer make_perf_offer(struct sb_ring_source *source, uint64_t now_ns)
{
    struct sb_perf_clocks *clocks = &source->perf_clocks;

    if (!clocks->only_if_needed && !clocks->insisted_on &&
        source->perf_sampled_ns >= PERF_TRIAL_NS && clocks->period_ns >= source->tick_locks.tick_ns)
        sb_perf_clocks_keep_needed(clocks);
    if (!clocks->signals || clocks->only_if_needed)
        return SB_PERF_FOR_NONE;
    return sb_perf_clocks_are_rationed(clocks, now_ns) ? SB_PERF_FOR_OLD_THREADS : SB_PERF_FOR_ALL;
}

/* Threads that are in step with the tick and soon gone need a clock before they can show it. */
static void offer_birth_clocks(struct sb_ring_source *source, uint64_t now_ns)
{
    struct sb_ring_settings *settings = sb_ring_settings(source->ring);
    struct sb_tick_locks *locks = &source->tick_locks;
    struct sb_brief_threads *brief = &settings->brief;
    const struct sb_rhythm_sums sums = { (double)brief->exact_us,
                                         (double)brief->exact_us + (double)brief->miscount_us,
                                         (double)brief->miscount_squares };
    enum sb_verdict verdict = sb_rhythm_judge_totals(&sums, (double)brief->count, locks->tick_ns);

    if (verdict != SB_NO_VERDICT) {
        brief->count = brief->exact_us = brief->miscount_us = brief->miscount_squares = 0;
        /* A busy scheduler hides them from some ticks. */
        locks->brief_are_miscounted =
            verdict == SB_IN_STEP &&
            (sums.counted_us > sums.exact_us || 2 * sums.counted_us < sums.exact_us);
    }
    if (verdict != SB_IN_STEP && !locks->has_locked_young)
        return;
    locks->has_locked_young = false;
    settings->last_birth_clock_ns = source->perf_clocks.signals ? now_ns + BIRTH_CLOCKS_NS : 0;
}

static void tend_clocks(struct sb_ring_source *source, uint64_t now_ns)
{
    size_t count = source->images.list.count;
    enum sb_perf_offer offer = make_perf_offer(source, now_ns);

    sb_ring_settings(source->ring)->perf_offer = offer;
    offer_birth_clocks(source, now_ns);
    if (source->recording->paused || source->recording->ended)
        return;
    for (size_t i = 0; i < SB_MIN(count, (size_t)IMAGES_HEARD_PER_DRAIN); i++) {
        struct sb_image *image = &source->images.list.items[source->next_to_hear++ % count];

        if (offer == SB_PERF_FOR_ALL)
            find_silent_threads(source, image);
        sb_tick_locks_find_unseen(&source->tick_locks, image);
    }
}

/* A short wait also lets the reader open a program's files before they are deleted. */
static uint64_t longest_drain_interval_ns(const struct sb_recording *recording)
{
    return SB_MIN(64 * SB_MAX(recording->options.period_ns, SB_NS_PER_MS), SWEEP_INTERVAL_NS);
}

void sb_ring_source_look_at_waits(struct sb_ring_source *source, enum sb_board_occasion occasion)
{
    for (size_t i = 0; source->locks.board && i < source->images.list.count; i++)
        source->failure = sb_board_reader_look(&source->locks, source->recording,
                                               &source->images.list.items[i], occasion, sb_now_ns())
                              ?: source->failure;
}

int sb_ring_source_serve(struct sb_task *task, struct sb_recording *recording, uint64_t now_ns)
{
    struct sb_ring_source *source = (struct sb_ring_source *)task;
    /* A writer wakes us when a quarter of the lanes are full; aim well below that. */
    size_t batch_bytes = sb_ring_open_lanes(source->ring) * (size_t)SB_RING_LANE_BYTES / 8;
    bool sweeps = now_ns >= source->next_sweep_ns;

    if (sweeps)
        sb_images_mark_ended(&source->images);
    size_t read_bytes = drain(source);
    if (sweeps) {
        sb_images_remove_ended(&source->images, recording);
        source->locks.alive_ns = now_ns;
        sb_ring_source_look_at_waits(source, SB_IN_PASSING);
        sb_perf_clocks_sweep(&source->perf_clocks);
        sb_tick_locks_sweep(&source->tick_locks, now_ns);
        source->next_sweep_ns = now_ns + SWEEP_INTERVAL_NS;
    }
    tend_clocks(source, now_ns);
    if (read_bytes > batch_bytes)
        source->drain_interval_ns = SB_MAX(source->drain_interval_ns / 2, MIN_DRAIN_INTERVAL_NS);
    else if (read_bytes < batch_bytes / 2 && now_ns >= task->next_ns)
        source->drain_interval_ns =
            SB_MIN(source->drain_interval_ns * 3 / 2, longest_drain_interval_ns(recording));
    uint64_t peek_ns = sb_tick_locks_peek(&source->tick_locks, now_ns);

    task->next_ns = SB_MIN(now_ns + source->drain_interval_ns, peek_ns);
    return source->failure;
}

static int catch_up(struct sb_source *base, struct sb_recording *recording)
{
    (void)recording;
    drain((struct sb_ring_source *)base);
    return ((struct sb_ring_source *)base)->failure;
}

static int flush(struct sb_source *base, struct sb_recording *recording)
{
    struct sb_ring_settings *settings = sb_ring_settings(((struct sb_ring_source *)base)->ring);
    int64_t carried_ns = settings->carried_ns;
    int result = catch_up(base, recording);

    sb_ring_source_look_at_waits((struct sb_ring_source *)base,
                                 recording->ended ? SB_AT_END : SB_AT_CUT);
    /* The window is about to be squared with the kernel's total, which settles what was carried. */
    settings->carried_ns -= carried_ns;
    if (carried_ns < 0)
        sb_recording_count(recording,
                           (struct sb_window_counts){ .overcharged_ns = -(uint64_t)carried_ns });
    return result;
}

static void pause_sampling(struct sb_source *base, struct sb_recording *recording)
{
    struct sb_ring_source *source = (struct sb_ring_source *)base;

    sb_ring_settings(source->ring)->paused = recording->paused;
    source->locks.start_ns = sb_now_ns();
    sb_perf_clocks_pause(&source->perf_clocks, recording->paused);
    sb_tick_locks_resume(&source->tick_locks);
}

static void forget(struct sb_source *base, struct sb_recording *recording,
                   struct sb_process *process)
{
    struct sb_ring_source *source = (struct sb_ring_source *)base;

    if (process->owner != base)
        return;
    for (size_t i = 0; source->locks.board && i < source->images.list.count; i++)
        if (source->images.list.items[i].process == process)
            sb_board_reader_forget(&source->locks, recording, &source->images.list.items[i]);
    sb_perf_clocks_remove(&source->perf_clocks, process);
    sb_images_forget(&source->images, process);
}

void sb_ring_source_init(struct sb_ring_source *source, struct sb_recording *recording,
                         const struct sb_ring *ring, uint64_t period_ns, int reserved_signal,
                         uint8_t perf_signals)
{
    *source = (struct sb_ring_source){
        .source = { { .descriptor = -1, .serve = sb_ring_source_serve },
                    catch_up,
                    flush,
                    pause_sampling,
                    .forget = forget },
        .recording = recording,
        .ring = ring,
        .images = { .owner = &source->source,
                    .cookie = sb_ring_settings(ring)->cookie,
                    .have_no_timers = sb_ring_settings(ring)->has_no_timers },
        .perf_clocks = { period_ns, reserved_signal, perf_signals, .fit_pid = -1 },
        .tick_locks = { recording, &source->images, &source->perf_clocks, sb_tick_ns(),
                        .stride_ns = SB_MAX(period_ns, sb_tick_ns()) },
        .start_ns = sb_now_ns(),
        .drain_interval_ns = MIN_DRAIN_INTERVAL_NS,
    };
    if (sb_ring_settings(ring)->events[SB_FAMILY_LOCKS].interval)
        source->locks.board = sb_ring_annex(ring);
    pause_sampling(&source->source, recording);
}

void sb_ring_source_deinit(struct sb_ring_source *source)
{
    sb_ring_settings(source->ring)->paused = true;
    sb_ring_settings(source->ring)->reader_is_slow = true;
    for (int i = 0; i < SB_EVENT_FAMILIES; i++)
        sb_ring_settings(source->ring)->events[i].interval = 0;
    sb_tick_locks_deinit(&source->tick_locks);
    sb_perf_clocks_deinit(&source->perf_clocks);
    sb_images_deinit(&source->images);
}
