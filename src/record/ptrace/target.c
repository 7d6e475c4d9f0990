#include "record/ptrace/target.h"

#include "base/clock.h"
#include "capture/hooks.h"
#include "capture/protocol.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    SLEEPERS_PER_TICK = 16,
    FIRST_COPY_BYTES = 64 << 10,
    COPY_GROWTH = 4,
    /* One sample says little about a longer stretch, whose remainder is left unsampled. */
    MAX_PERIODS_PER_SAMPLE = 16,
    REPAYING_SAMPLES = 8,
    BUSY_LOOKS = 16,
};

#define MENDED_SAMPLE_AFTER_NS SB_NS_PER_MS
#define MAX_LATENESS_NS (250 * SB_NS_PER_US)
#define FIRST_SAMPLE_AFTER_NS (2 * SB_NS_PER_MS)

static struct sb_blocked_thread *admit(void *context, uint32_t tid)
{
    struct sb_ptrace_target *target = context;
    struct sb_target_thread *thread = calloc(1, sizeof *thread);

    if (!thread)
        return NULL;
    sb_blocked_thread_init(&thread->watched, tid, 0);
    thread->hold = (struct sb_hold){ .tracee = { target->roster.pid, tid } };
    thread->escorted.looked_ns = target->counts_from_now ? 0 : target->ticked_ns;
    thread->window.size_bytes = FIRST_COPY_BYTES;
    return &thread->watched;
}

static void dismiss(void *context, struct sb_blocked_thread *watched)
{
    (void)context;
    sb_blocked_thread_deinit(watched);
    free(watched);
}

static const struct sb_roster_callbacks roster_callbacks = { admit, dismiss };

struct sb_ptrace_target *sb_ptrace_target_create(int pid, const struct sb_helper_setup *setup)
{
    struct sb_ptrace_target *target = calloc(1, sizeof *target);

    if (!target)
        return NULL;
    target->roster.pid = pid;
    target->setup = setup;
    sb_stack_reader_init(&target->stacks, pid);
    return target;
}

void sb_ptrace_target_destroy(struct sb_ptrace_target *target)
{
    sb_roster_clear(&target->roster, &roster_callbacks, target);
    sb_stack_reader_deinit(&target->stacks);
    sb_go_stacks_reset(&target->go);
    sb_python_outside_deinit(&target->python);
    free(target->program.mappings.items);
    free(target->named_tids.items);
    free(target);
}

void sb_ptrace_target_forget_old_program(struct sb_ptrace_target *target,
                                         const struct sb_procfs_stat *stat)
{
    if (sb_told_program_matches(&target->program, stat))
        return;
    sb_python_outside_deinit(&target->python);
    sb_stack_reader_deinit(&target->stacks);
    sb_stack_reader_init(&target->stacks, target->roster.pid);
    sb_go_stacks_reset(&target->go);
}

static bool update_program(struct sb_ptrace_target *target, uint32_t tid,
                           const struct sb_procfs_stat *stat)
{
    sb_ptrace_target_forget_old_program(target, stat);
    return sb_told_program_update(&target->program, &target->setup->ring, target->roster.pid, tid,
                                  stat);
}

static bool is_wanted(const struct sb_ptrace_target *target, uint32_t tid)
{
    if (target->setup->takes_samples != SB_SAMPLES_NAMED_THREADS)
        return target->setup->takes_samples == SB_SAMPLES_ALL;
    for (size_t i = 0; i < target->named_tids.count; i++)
        if (target->named_tids.items[i] == tid)
            return true;
    return false;
}

static bool is_due(const struct sb_target_thread *thread)
{
    const struct sb_thread_times *times = &thread->watched.times;

    /* A new process is often about to exec, and may be about to go back to the agent. */
    if (times->running_ns < FIRST_SAMPLE_AFTER_NS &&
        (int)thread->watched.tid == thread->hold.tracee.pid)
        return false;
    /* A call that is being mended must get on between its stops. */
    if (thread->hold.mend.is_open &&
        (thread->hold.state != SB_HOLD_INSIDE_CALL ||
         times->running_ns - thread->sampled.running_ns < MENDED_SAMPLE_AFTER_NS))
        return false;
    /* One that has waited for a CPU ever since its latest sample would never get to run. */
    return sb_thread_has_run(&thread->sampled, times);
}

static void look(struct sb_ptrace_target *target, struct sb_target_thread *thread, uint64_t now_ns)
{
    int pid = target->roster.pid;
    uint32_t tid = thread->watched.tid;
    struct sb_thread_times times;
    struct sb_procfs_stat stat;

    if (sb_blocked_thread_read_times(&thread->watched, pid, &times) < 0) {
        target->roster.next_listing_ns = 0;
        return;
    }
    bool sleeps_on = thread->is_asleep && !sb_thread_has_run(&thread->watched.times, &times);
    sb_escort_note_look(&thread->escorted, !sleeps_on, now_ns);
    if (sleeps_on)
        return;
    thread->watched.times = times;
    thread->may_have_children = true;
    if (target->counts_from_now)
        thread->sampled = (struct sb_thread_times){ .running_ns = times.running_ns };
    if (sb_procfs_read_stat(pid, tid, &stat) < 0)
        return;
    bool has_execed = !sb_told_program_matches(&target->program, &stat);
    if (has_execed && thread->hold.state != SB_HOLD_FREE)
        sb_hold_interrupt(&thread->hold);
    if (now_ns >= target->program.next_check_ns || has_execed) {
        update_program(target, tid, &stat);
        /* A thread that has gone to sleep meanwhile must not be woken. */
        if (stat.state == 'R' && sb_procfs_read_stat(pid, tid, &stat) < 0)
            return;
    }
    thread->is_asleep = stat.state != 'R';
    thread->looks_until_busy =
        thread->is_asleep ? BUSY_LOOKS : SB_MAX(thread->looks_until_busy, 1) - 1;
    /* The calls of a 32-bit program cannot be mended, nor its stack walked. */
    thread->is_due = is_wanted(target, tid) && !thread->is_asleep &&
                     stat.stack_start > UINT32_MAX && is_due(thread);
}

static void ask_to_stop(struct sb_ptrace_target *target, struct sb_target_thread *thread)
{
    if (!sb_ptrace_target_seize(target, thread) || thread->hold.mend.redoes_work)
        return;
    thread->awaits_sample = true;
    thread->asked_ns = target->ticked_ns;
    thread->escorted.has_old_timeout = false;
    sb_hold_interrupt(&thread->hold);
}

static bool may_be_periodic(const struct sb_ptrace_target *target,
                            const struct sb_target_thread *thread)
{
    return target->setup->takes_samples == SB_SAMPLES_NAMED_THREADS || thread->looks_until_busy > 0;
}

/* A helper that has waited for a CPU gets it when a thread sleeps or the kernel's tick comes, which
 * are no random moments of periodic work. What ran meanwhile is left unsampled. */
static void give_up_time(struct sb_target_thread *thread, uint64_t missed_ns)
{
    thread->is_due = false;
    if (thread->watched.times.running_ns > thread->sampled.running_ns)
        thread->sampled.running_ns =
            SB_MIN(thread->sampled.running_ns + missed_ns, thread->watched.times.running_ns);
}

void sb_ptrace_target_tick(struct sb_ptrace_target *target, uint64_t now_ns, uint64_t late_ns)
{
    sb_roster_update(&target->roster, &roster_callbacks, target, now_ns);

    size_t count = target->roster.threads.count;
    for (size_t i = 0; i < count; i++) {
        struct sb_target_thread *thread = sb_ptrace_target_thread(target, i);
        bool has_its_turn = (i + count - target->next_sleeper % count) % count < SLEEPERS_PER_TICK;

        thread->is_due = false;
        thread->awaits_sample &= thread->hold.stop_is_asked;
        if (!thread->awaits_sample &&
            (!thread->is_asleep || has_its_turn || target->counts_from_now)) {
            thread->is_asleep &= !target->counts_from_now;
            look(target, thread, now_ns);
        }
        if (late_ns > MAX_LATENESS_NS && may_be_periodic(target, thread))
            give_up_time(thread, late_ns + target->setup->period_ns);
    }
    target->ticked_ns = now_ns;
    sb_escort_prepare(target, now_ns);
    for (size_t i = 0; i < count; i++)
        if (sb_ptrace_target_thread(target, i)->is_due)
            ask_to_stop(target, sb_ptrace_target_thread(target, i));
    target->next_sleeper += SLEEPERS_PER_TICK;
    target->counts_from_now = false;
}

uint64_t sb_ptrace_target_keep_deadlines(struct sb_ptrace_target *target, uint64_t now_ns)
{
    uint64_t next_ns = UINT64_MAX;

    for (size_t i = 0; i < target->roster.threads.count; i++) {
        struct sb_hold *hold = &sb_ptrace_target_thread(target, i)->hold;

        if (hold->mend.deadline_ns > now_ns)
            next_ns = SB_MIN(next_ns, hold->mend.deadline_ns);
        else if (hold->mend.deadline_ns && !hold->stop_is_asked)
            sb_hold_interrupt(hold);
    }
    return next_ns;
}

/* A thread between calls could be stopped at the start of one when the helper ends. */
bool sb_ptrace_target_wind_down(struct sb_ptrace_target *target)
{
    bool is_needed = false;

    target->is_ending = true;
    for (size_t i = 0; i < target->roster.threads.count; i++) {
        struct sb_target_thread *thread = sb_ptrace_target_thread(target, i);
        struct sb_hold *hold = &thread->hold;

        if (hold->stop_is_asked || (hold->state == SB_HOLD_OUTSIDE_CALL && !hold->mend.is_open))
            sb_hold_interrupt(hold);
        is_needed |= sb_hold_needs_helper(hold) && sb_target_thread_is_alive(thread);
    }
    return is_needed;
}

/* A thread that was not on a CPU when asked to stop had been either preempted or just woken. In the
 * second case it stops in the call that it slept in, which is not where its CPU time went. */
static bool had_just_woken(struct sb_target_thread *thread, const struct sb_thread_times *times)
{
    uint64_t preemptions_before = thread->preemptions;

    return times->turns != thread->watched.times.turns &&
           sb_procfs_read_number(thread->hold.tracee.pid, thread->watched.tid, "status",
                                 "nonvoluntary_ctxt_switches", 10, &thread->preemptions) == 0 &&
           thread->preemptions == preemptions_before;
}

/* Another thread had taken its CPU, most likely at one of the kernel's ticks. The longer it waited
 * there, the more likely it was to be found there. */
static bool was_waiting(const struct sb_target_thread *thread, const struct sb_thread_times *times)
{
    return times->queued_ns - thread->watched.times.queued_ns >
           sb_now_ns() - thread->asked_ns + MAX_LATENESS_NS / 2;
}

/* The first thread's stack has a known end, so it need not wait for a cut walk to get a full copy.
 */
static void fit_window(struct sb_stack_window *window, uint64_t sp,
                       const struct sb_procfs_stat *stat)
{
    uint64_t used_bytes = stat->stack_start - sp;

    while (used_bytes < SB_STACK_WINDOW_MAX_BYTES - SB_RED_ZONE_BYTES &&
           window->size_bytes < used_bytes + SB_RED_ZONE_BYTES)
        window->size_bytes *= 2;
}

/* Its own lapse would be a biased weight, being shorter for the first sample of a burst. So a
 * sample weighs the usual lapse, and the difference is spread over the next ones. A system call
 * that held the stop up is this sample's alone. */
static uint64_t weigh(struct sb_target_thread *thread, const struct sb_thread_times *times,
                      int64_t period_ns, uint64_t stopped_ns)
{
    int64_t ran_ns =
        (int64_t)(times->running_ns - SB_MIN(times->running_ns, thread->sampled.running_ns));
    int64_t held_ns = (int64_t)(stopped_ns - thread->asked_ns -
                                (times->queued_ns - thread->watched.times.queued_ns));

    /* What a thread did before it was first found is not known. */
    ran_ns = SB_MIN(ran_ns, thread->usual_lapse_ns ? MAX_PERIODS_PER_SAMPLE * period_ns
                                                   : SB_MAX(period_ns, held_ns));
    held_ns = SB_MAX(SB_MIN(held_ns, ran_ns) - period_ns, 0);
    int64_t weight_ns =
        (thread->usual_lapse_ns ?: ran_ns - held_ns) + thread->owed_ns / REPAYING_SAMPLES;

    thread->usual_lapse_ns = thread->usual_lapse_ns ?: period_ns;
    thread->usual_lapse_ns += (ran_ns - held_ns - thread->usual_lapse_ns) / (4 * REPAYING_SAMPLES);
    thread->owed_ns += ran_ns - held_ns;
    weight_ns = SB_MAX(SB_MIN(weight_ns, thread->owed_ns + 2 * period_ns), 1);
    thread->owed_ns -= weight_ns;
    return (uint64_t)(weight_ns + held_ns);
}

static void add_python_frames(struct sb_ptrace_target *target, struct sb_snapshot *snapshot)
{
    static _Alignas(8) unsigned char extra[SB_EXTRA_MAX_BYTES];

    sb_python_outside_search(&target->python, target->roster.pid, snapshot->tid,
                             target->program.mappings.count);
    snapshot->extra = extra;
    snapshot->extra_bytes =
        sb_python_outside_capture(&target->python, &target->stacks, snapshot->tid, false, extra, 0);
}

static void take_sample(struct sb_ptrace_target *target, struct sb_target_thread *thread)
{
    int pid = target->roster.pid;
    uint32_t tid = thread->watched.tid;
    struct sb_feed_event event = { .kind = SB_FEED_SAMPLE, .pid = pid, .tid = tid };
    struct sb_snapshot *snapshot = &event.snapshot;
    struct sb_thread_times times;
    struct sb_procfs_stat stat;
    uint64_t stopped_ns = sb_now_ns();

    if (sb_blocked_thread_read_times(&thread->watched, pid, &times) < 0 ||
        sb_procfs_read_stat(pid, tid, &stat) < 0 || had_just_woken(thread, &times) ||
        (may_be_periodic(target, thread) && was_waiting(thread, &times)))
        return;
    sb_ptrace_cpu_get_registers(&thread->hold.registers, &snapshot->registers);
    bool is_known = sb_told_program_matches(&target->program, &stat) &&
                    sb_told_program_covers(&target->program, snapshot->registers.value[SB_REG_PC]);
    uint64_t sp = snapshot->registers.value[SB_REG_SP];
    fit_window(&thread->window, sp, &stat);
    /* The kernel's io_uring workers have no user stack. */
    if (!sp || (!is_known && !update_program(target, tid, &stat)) ||
        sb_stack_reader_copy(&target->stacks, tid, sp, &thread->window, &snapshot->stacks[0]) < 0)
        return;

    snapshot->value = weigh(thread, &times, (int64_t)target->setup->period_ns, stopped_ns);
    thread->sampled = times;
    snapshot->time_ns = sb_now_ns();
    snapshot->tid = tid;
    snapshot->mode = sb_ptrace_cpu_mode(&thread->hold.registers, tid);
    sb_go_stacks_add(&target->go, pid, sb_ptrace_cpu_thread_pointer(&thread->hold.registers),
                     snapshot);
    memcpy(snapshot->thread_name, stat.name, sizeof snapshot->thread_name);
    add_python_frames(target, snapshot);
    if (sb_helper_tell(&target->setup->ring, &event))
        return;
    sb_ring_settings(&target->setup->ring)->lost_samples++;
    target->python.reader = 0;
}

bool sb_ptrace_target_serve(struct sb_ptrace_target *target, const siginfo_t *report)
{
    struct sb_target_thread *thread =
        (struct sb_target_thread *)sb_roster_find(&target->roster, (uint32_t)report->si_pid);

    if (!thread || thread->hold.state == SB_HOLD_FREE)
        return false;
    bool is_stopped = sb_hold_read(&thread->hold, report);
    if (is_stopped && thread->awaits_sample && !target->is_dropped)
        take_sample(target, thread);
    thread->awaits_sample = false;
    bool stays = is_stopped && sb_escort_note_stop(target, thread) && !target->is_ending;
    sb_hold_proceed(&thread->hold, report, stays);
    if (thread->hold.state == SB_HOLD_FREE)
        thread->escorted.stops_left = 0;
    return true;
}

void sb_ptrace_target_widen(struct sb_ptrace_target *target, uint32_t tid, size_t cut_bytes)
{
    struct sb_target_thread *thread =
        (struct sb_target_thread *)sb_roster_find(&target->roster, tid);

    /* Other samples of the same size may be on their way, and must not widen it again. */
    while (thread && thread->window.size_bytes < COPY_GROWTH * cut_bytes &&
           sb_stack_reader_widen(&target->stacks, &thread->window))
        continue;
}
