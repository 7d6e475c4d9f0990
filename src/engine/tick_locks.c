#include "engine/tick_locks.h"

#include "base/clock.h"
#include "base/schedule.h"
#include "capture/cpu.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    YOUNG_THREADS = 0, /* stands for the id of those of an image, taken together */
    /* Work in longer bursts meets enough ticks to be seen fairly. */
    MAX_TICKS_PER_SLEEP = 10,
    /* Chance lets a thread escape so many samples once in 20,000 times. */
    UNSEEN_STRIDES = 10,
    /* Of each thread, so few that no one thread sets the rhythm of the young. */
    POOLED_SAMPLES = 4,
    SAMPLES_BEFORE_WATCH = 6,
    MAX_FUTILE_WATCHES = 32,
    /* Peeks are paid for over time, with so many in advance. */
    PEEKS_ON_CREDIT = 3000,
    PEEK_PRICE_NS = 50000000,
};

#define IDLE_NS SB_NS_PER_S
#define SWEEP_INTERVAL_NS (10 * SB_NS_PER_S)
#define PEEK_LATENESS_NS (400 * SB_NS_PER_US)
#define WATCH_INTERVAL_NS (20 * SB_NS_PER_S)

struct sb_timed_thread {
    uint32_t image, tid;
    bool is_locked, is_locked_by_stack, is_sampled_from_outside;
    uint64_t perf_given_ns; /* because it was locked */
    uint64_t cleared_ns;    /* its samples until then are sound */
    uint64_t seen_ns;       /* its latest sample */
    uint64_t next_sweep_ns, sample_count;
    uint64_t covered_ns; /* by its samples since `running_ns` was read */
    uint64_t running_ns; /* 0 if it has not been */
    uint64_t sleeps, running_at_sleeps_ns;
    struct sb_rhythm *rhythm;
    uint32_t overcounted_samples; /* of late */
    struct sb_stack_watch *watch;
    uint64_t next_watch_ns;

    /* For YOUNG_THREADS, whose watch follows one thread after another. */
    struct sb_stack_watch *pool;
    uint32_t followed_tid, futile_watches;
    uint32_t young_tids[]; /* of the rhythm's samples */
};

static bool comes_before(const struct sb_timed_thread *thread, uint32_t image, uint32_t tid)
{
    return thread->image != image ? thread->image < image : thread->tid < tid;
}

/* Returns NULL if memory runs out. */
static struct sb_timed_thread *find_or_add(struct sb_tick_locks *locks, uint32_t image,
                                           uint32_t tid)
{
    size_t low = 0, count = locks->threads.count;

    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (comes_before(locks->threads.items[middle], image, tid))
            low = middle + 1;
        else
            high = middle;
    }
    struct sb_timed_thread *thread = low < count ? locks->threads.items[low] : NULL;
    size_t tids_bytes = tid == YOUNG_THREADS ? SB_RHYTHM_LAST_VERDICT * sizeof(uint32_t) : 0;

    if (thread && thread->image == image && thread->tid == tid)
        return thread;
    if (SB_ARRAY_RESERVE(&locks->threads, 1) < 0 ||
        !(thread = calloc(1, sizeof *thread + tids_bytes)))
        return NULL;
    *thread = (struct sb_timed_thread){ .image = image, .tid = tid };
    memmove(locks->threads.items + low + 1, locks->threads.items + low,
            (locks->threads.count++ - low) * sizeof(void *));
    return locks->threads.items[low] = thread;
}

static bool has_proc_folder(const struct sb_image *image)
{
    return image->process->pid != 0 && !image->in_other_pid_namespace;
}

/* The scheduler gives a rhythm to threads that share a CPU, but not to their work. */
static bool sleeps_often(const struct sb_tick_locks *locks, const struct sb_image *image,
                         struct sb_timed_thread *thread)
{
    int pid = sb_process_proc_id(image->process);
    uint64_t sleeps, running_ns, turns;

    if (!has_proc_folder(image) || !sb_read_turns(pid, thread->tid, &running_ns, &turns) ||
        sb_procfs_read_number(pid, thread->tid, "status", "voluntary_ctxt_switches", 10, &sleeps) <
            0)
        return false;
    bool is_often = (sleeps - thread->sleeps) * MAX_TICKS_PER_SLEEP * locks->tick_ns >
                    running_ns - thread->running_at_sleeps_ns;

    thread->sleeps = sleeps;
    thread->running_at_sleeps_ns = running_ns;
    return is_often;
}

static void revoke_samples(const struct sb_tick_locks *locks, const struct sb_image *image,
                           uint32_t tid, uint64_t since_ns)
{
    sb_recording_submit(locks->recording,
                        &(struct sb_job){ SB_JOB_GAP, .process = image->process,
                                          .snapshot = { .time_ns = since_ns, .tid = tid },
                                          .info.flags = SB_SAMPLE_REVOKES, .gap = SB_GAP_IN_STEP });
}

static void convict(struct sb_tick_locks *locks, struct sb_image *image,
                    struct sb_timed_thread *thread, bool has_perf_clock)
{
    bool was_locked = thread->is_locked;

    thread->is_locked = true;
    image->process->gap = SB_GAP_IN_STEP;
    if (!has_perf_clock && !thread->perf_given_ns &&
        sb_perf_clocks_insist(locks->perf_clocks, image, thread->tid)) {
        thread->perf_given_ns = sb_now_ns();
        return;
    }
    if (!was_locked && !has_perf_clock)
        revoke_samples(locks, image, thread->tid, thread->cleared_ns);
    if (locks->outside.take && has_proc_folder(image) &&
        locks->outside.take(locks->outside.context, image->process, thread->tid)) {
        thread->is_sampled_from_outside = true;
        sb_perf_clocks_withhold(locks->perf_clocks, thread->tid);
    }
}

static void acquit(struct sb_timed_thread *thread, uint64_t time_ns)
{
    if (thread->is_locked)
        thread->cleared_ns = time_ns;
    thread->is_locked = thread->is_locked_by_stack = false;
}

static enum sb_verdict add_to_rhythm(const struct sb_tick_locks *locks,
                                     struct sb_timed_thread *thread,
                                     const struct sb_ring_sample *sample)
{
    if (!thread->rhythm && !(thread->rhythm = calloc(1, sizeof *thread->rhythm)))
        return SB_NO_VERDICT;
    thread->rhythm->is_of_many_threads = thread->tid == YOUNG_THREADS;
    if (thread->rhythm->count == SB_RHYTHM_LAST_VERDICT)
        thread->cleared_ns = SB_MAX(thread->cleared_ns, thread->rhythm->start_ns);
    return sb_rhythm_add(thread->rhythm, locks->tick_ns, sample->snapshot.time_ns,
                         sample->info.lapse);
}

static void drop_watch(struct sb_tick_locks *locks, struct sb_timed_thread *thread)
{
    for (size_t i = 0; i < SB_MAX_STACK_WATCHES; i++)
        if (locks->watched[i] == thread)
            locks->watched[i] = NULL;
    free(thread->watch);
    thread->watch = NULL;
}

static void end_watch(struct sb_tick_locks *locks, struct sb_timed_thread *thread)
{
    if (thread->pool) {
        thread->futile_watches =
            sb_stack_watch_pool(thread->pool, thread->watch) ? 0 : thread->futile_watches + 1;
        locks->alert_until_ns = sb_now_ns() + IDLE_NS / 10;
    } else {
        thread->next_watch_ns = sb_now_ns() + WATCH_INTERVAL_NS;
    }
    drop_watch(locks, thread);
}

static bool may_begin_watch(const struct sb_tick_locks *locks, const struct sb_timed_thread *thread,
                            uint64_t time_ns)
{
    return time_ns >= thread->next_watch_ns &&
           locks->peeks_paid_ns < time_ns + PEEKS_ON_CREDIT * (uint64_t)PEEK_PRICE_NS;
}

static void begin_watch(struct sb_tick_locks *locks, struct sb_timed_thread *thread,
                        const struct sb_stack_copy *stack)
{
    for (size_t i = 0; i < SB_MAX_STACK_WATCHES && !thread->watch; i++)
        if (!locks->watched[i] && (thread->watch = sb_stack_watch_create(stack, thread->pool)))
            locks->watched[i] = thread;
}

static enum sb_verdict add_to_watch(struct sb_tick_locks *locks, struct sb_timed_thread *thread,
                                    const struct sb_ring_sample *sample)
{
    const struct sb_snapshot *snapshot = &sample->snapshot;
    enum sb_verdict verdict = SB_NO_VERDICT;

    if (thread->watch)
        verdict = sb_stack_watch_add(thread->watch, &snapshot->stacks[0],
                                     (double)snapshot->value / (double)locks->stride_ns);
    else if (thread->sample_count >= SAMPLES_BEFORE_WATCH &&
             may_begin_watch(locks, thread, snapshot->time_ns))
        begin_watch(locks, thread, &snapshot->stacks[0]);
    if (verdict != SB_NO_VERDICT)
        end_watch(locks, thread);
    return verdict;
}

/* Returns the verdict on the threads so far. Where perf is permitted, threads that live long enough
 * to be watched have its clock. */
static enum sb_verdict watch_next_young_thread(struct sb_tick_locks *locks,
                                               const struct sb_image *image,
                                               struct sb_timed_thread *young,
                                               const struct sb_snapshot *snapshot)
{
    if (young->watch || locks->perf_clocks->signals || !has_proc_folder(image) ||
        !may_begin_watch(locks, young, snapshot->time_ns))
        return SB_NO_VERDICT;
    enum sb_verdict verdict = young->pool ? sb_stack_watch_judge_pool(young->pool) : SB_NO_VERDICT;

    if (verdict != SB_NO_VERDICT || young->futile_watches == MAX_FUTILE_WATCHES) {
        free(young->pool);
        young->pool = NULL;
        young->futile_watches = 0;
        young->next_watch_ns = snapshot->time_ns + WATCH_INTERVAL_NS;
    } else if (!young->pool) {
        young->pool = sb_stack_watch_create(&snapshot->stacks[0], NULL);
    } else if (sb_stack_watch_prime_pool(young->pool, &snapshot->stacks[0])) {
        young->followed_tid = snapshot->tid;
        young->seen_ns = snapshot->time_ns;
        begin_watch(locks, young, &snapshot->stacks[0]);
    }
    return verdict;
}

/* A thread that grows up is judged alone. */
static void follow_young_thread(struct sb_tick_locks *locks, struct sb_timed_thread *young,
                                const struct sb_snapshot *snapshot, bool grows_up)
{
    young->seen_ns = snapshot->time_ns;
    if (grows_up)
        drop_watch(locks, young);
    else
        sb_stack_watch_add(young->watch, &snapshot->stacks[0],
                           (double)snapshot->value / (double)locks->stride_ns);
}

/* They are gone before another clock could reach them. */
static void judge_young_threads(struct sb_tick_locks *locks, struct sb_image *image,
                                struct sb_timed_thread *young, const struct sb_ring_sample *sample)
{
    enum sb_verdict by_stack = watch_next_young_thread(locks, image, young, &sample->snapshot);
    enum sb_verdict verdict = add_to_rhythm(locks, young, sample);

    if (by_stack == SB_IN_STEP || young->is_locked_by_stack) {
        verdict = by_stack;
        young->is_locked_by_stack = by_stack != SB_OUT_OF_STEP;
    }
    if (young->rhythm)
        young->young_tids[young->rhythm->count - 1] = sample->snapshot.tid;
    if (locks->brief_are_miscounted && young->rhythm)
        verdict = SB_IN_STEP;
    if (verdict == SB_IN_STEP && !young->is_locked)
        for (size_t i = 0; i < young->rhythm->count; i++)
            if (i == 0 || young->young_tids[i] != young->young_tids[i - 1])
                revoke_samples(locks, image, young->young_tids[i], young->rhythm->start_ns);
    if (verdict != SB_NO_VERDICT)
        young->is_locked = verdict == SB_IN_STEP;
    locks->has_locked_young |= young->is_locked;
}

static void judge_thread(struct sb_tick_locks *locks, struct sb_image *image,
                         struct sb_timed_thread *thread, const struct sb_ring_sample *sample)
{
    enum sb_verdict by_stack =
        has_proc_folder(image) ? add_to_watch(locks, thread, sample) : SB_NO_VERDICT;
    enum sb_verdict by_rhythm = add_to_rhythm(locks, thread, sample);

    thread->is_locked_by_stack |= by_stack == SB_IN_STEP;
    if (by_stack == SB_IN_STEP || (by_rhythm == SB_IN_STEP && sleeps_often(locks, image, thread)))
        convict(locks, image, thread, false);
    else if ((thread->is_locked_by_stack ? by_stack : by_rhythm) == SB_OUT_OF_STEP)
        acquit(thread, sample->snapshot.time_ns);
}

/* At a low rate the perf clocks are on trial. A thread that too many ticks find keeps its own. */
static void judge_beside_perf(struct sb_tick_locks *locks, struct sb_image *image,
                              struct sb_timed_thread *thread, struct sb_lapse lapse)
{
    if (locks->stride_ns == locks->tick_ns || thread->perf_given_ns)
        return;
    bool is_overcounted = lapse.counted_us > lapse.exact_us + lapse.exact_us / 25;

    thread->overcounted_samples = is_overcounted ? thread->overcounted_samples + 1
                                                 : SB_MAX(thread->overcounted_samples, 2) - 2;
    if (thread->overcounted_samples == SB_RHYTHM_FIRST_VERDICT / 2 &&
        sleeps_often(locks, image, thread) &&
        sb_perf_clocks_insist(locks->perf_clocks, image, thread->tid))
        thread->perf_given_ns = sb_now_ns();
}

bool sb_tick_locks_judge(struct sb_tick_locks *locks, struct sb_image *image,
                         struct sb_ring_sample *sample)
{
    const struct sb_snapshot *snapshot = &sample->snapshot;
    bool is_by_tick = !(sample->info.flags & SB_SAMPLE_PERF_CLOCK);
    bool is_young = is_by_tick && (int)snapshot->tid != image->process->pid;
    struct sb_timed_thread *thread = find_or_add(locks, image->id, snapshot->tid);

    if (!thread || snapshot->tid == YOUNG_THREADS)
        return true;
    thread->covered_ns += snapshot->value;
    if (is_by_tick && !thread->is_sampled_from_outside)
        judge_thread(locks, image, thread, sample);
    thread->seen_ns = snapshot->time_ns;
    if (!is_by_tick) {
        thread->cleared_ns = snapshot->time_ns + 1;
        judge_beside_perf(locks, image, thread, sample->info.lapse);
    }

    is_young &= thread->sample_count++ < SB_BRIEF_SAMPLES;
    struct sb_timed_thread *young = is_young ? find_or_add(locks, image->id, YOUNG_THREADS) : NULL;
    if (young && young->watch && young->followed_tid == snapshot->tid)
        follow_young_thread(locks, young, snapshot, thread->sample_count == SB_BRIEF_SAMPLES);
    if (young && thread->sample_count <= POOLED_SAMPLES)
        judge_young_threads(locks, image, young, sample);
    if (is_by_tick && ((thread->is_locked && snapshot->time_ns > thread->perf_given_ns) ||
                       (young && young->is_locked)))
        sample->info.flags |= SB_SAMPLE_IN_STEP;
    return !thread->is_sampled_from_outside;
}

static bool blocks_signal(int pid, uint32_t tid, int number)
{
    uint64_t blocked = 0;

    sb_procfs_read_number(pid, tid, "status", "SigBlk", 16, &blocked);
    return blocked >> (number - 1) & 1;
}

/* Beside a perf clock, it is the thread's system time that escapes. Ptrace would see that, but
 * takes so long to hold a crowd of threads that more would be lost than won. */
static void check_unseen(struct sb_tick_locks *locks, struct sb_image *image,
                         struct sb_timed_thread *thread, bool is_of_crowd)
{
    int pid = sb_process_proc_id(image->process);
    uint64_t running_ns, turns;

    if (thread->is_sampled_from_outside || !sb_read_turns(pid, thread->tid, &running_ns, &turns))
        return;
    uint64_t ran_ns = thread->running_ns ? running_ns - thread->running_ns : 0;
    uint64_t unseen_ns = ran_ns - SB_MIN(ran_ns, thread->covered_ns);

    if (thread->running_ns && unseen_ns < UNSEEN_STRIDES * locks->stride_ns)
        return;
    bool has_perf_clock = sb_perf_clocks_serve(locks->perf_clocks, thread->tid);

    thread->running_ns = running_ns;
    thread->covered_ns = 0;
    if ((has_perf_clock && is_of_crowd) || unseen_ns <= ran_ns / (has_perf_clock ? 16 : 2) ||
        !sleeps_often(locks, image, thread) ||
        blocks_signal(pid, thread->tid, sb_perf_clocks_signal_of(locks->perf_clocks, image)))
        return;
    convict(locks, image, thread, has_perf_clock);
}

void sb_tick_locks_find_unseen(struct sb_tick_locks *locks, struct sb_image *image)
{
    uint64_t missing_ns = sb_shortfall_ns(&image->process->shortfall);
    sb_id_list tids = { 0 };

    image->unseen_ns = SB_MIN(image->unseen_ns, missing_ns);
    if (!has_proc_folder(image) || image->relays_samples || image->times_user_only ||
        locks->recording->window.lost_samples ||
        missing_ns - image->unseen_ns < SB_MAX(2 * locks->stride_ns, image->unseen_ns / 8))
        return;
    image->unseen_ns = missing_ns;
    sb_list_timed_threads(sb_process_proc_id(image->process),
                          sb_perf_clocks_signal_of(locks->perf_clocks, image), &tids);
    for (size_t i = 0; i < tids.count; i++) {
        struct sb_timed_thread *thread = find_or_add(locks, image->id, tids.items[i]);

        if (thread)
            check_unseen(locks, image, thread, tids.count >= SB_CROWD_THREADS);
    }
    free(tids.items);
}

uint64_t sb_tick_locks_peek(struct sb_tick_locks *locks, uint64_t now_ns)
{
    bool is_due = now_ns >= locks->next_peek_ns, has_any = false;
    /* A reader that had to wait for a CPU has most likely got it at a tick. */
    bool peeks = is_due && now_ns - locks->next_peek_ns < PEEK_LATENESS_NS;

    for (size_t i = 0; i < SB_MAX_STACK_WATCHES; i++) {
        struct sb_timed_thread *thread = locks->watched[i];
        const struct sb_image *image = thread ? sb_images_find(locks->images, thread->image) : NULL;

        if (thread &&
            (!image || now_ns > thread->seen_ns + IDLE_NS / 4 + 2 * locks->stride_ns ||
             (peeks && !sb_stack_watch_peek(thread->watch, sb_process_proc_id(image->process),
                                            thread->tid ?: thread->followed_tid))))
            end_watch(locks, thread);
        if (thread && peeks)
            locks->peeks_paid_ns = SB_MAX(locks->peeks_paid_ns, now_ns) + PEEK_PRICE_NS;
        has_any |= locks->watched[i] != NULL;
    }
    has_any |= now_ns < locks->alert_until_ns;
    /* A step that varies by a whole tick makes every phase as likely as any other. */
    if (is_due && has_any)
        locks->next_peek_ns = now_ns +
                              SB_MAX(locks->stride_ns - locks->tick_ns / 2, locks->tick_ns / 2) +
                              (uint64_t)(sb_schedule_draw() * (double)locks->tick_ns);
    return has_any ? locks->next_peek_ns : SB_NEVER;
}

static void destroy_thread(struct sb_tick_locks *locks, struct sb_timed_thread *thread)
{
    drop_watch(locks, thread);
    free(thread->pool);
    free(thread->rhythm);
    free(thread);
}

static bool has_ended(const struct sb_tick_locks *locks, struct sb_timed_thread *thread,
                      uint64_t now_ns)
{
    if (now_ns < SB_MAX(thread->seen_ns + IDLE_NS, thread->next_sweep_ns))
        return false;
    const struct sb_image *image = sb_images_find(locks->images, thread->image);

    thread->next_sweep_ns = now_ns + SWEEP_INTERVAL_NS;
    return !image || (thread->tid != YOUNG_THREADS &&
                      (!has_proc_folder(image) ||
                       SB_SYSCALL(SYS_tgkill, image->process->pid, thread->tid, 0) == -ESRCH));
}

void sb_tick_locks_sweep(struct sb_tick_locks *locks, uint64_t now_ns)
{
    size_t kept = 0;

    for (size_t i = 0; i < locks->threads.count; i++) {
        if (has_ended(locks, locks->threads.items[i], now_ns))
            destroy_thread(locks, locks->threads.items[i]);
        else
            locks->threads.items[kept++] = locks->threads.items[i];
    }
    locks->threads.count = kept;
}

void sb_tick_locks_resume(struct sb_tick_locks *locks)
{
    for (size_t i = 0; i < locks->threads.count; i++)
        locks->threads.items[i]->running_ns = 0;
}

void sb_tick_locks_deinit(struct sb_tick_locks *locks)
{
    while (locks->threads.count > 0)
        destroy_thread(locks, locks->threads.items[--locks->threads.count]);
    free(locks->threads.items);
    locks->threads = (__typeof__(locks->threads)){ 0 };
}
