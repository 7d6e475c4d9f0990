#include "engine/wall_ledger.h"

#include "base/clock.h"
#include "base/error.h"
#include "engine/wall_stack.h"

#include <errno.h>
#include <stdlib.h>

enum {
    /* With this much blocked time and no stack for it, a look is tried several times over. */
    EAGER_PERIODS = 2,
    EAGER_LOOKS = 4,
    /* Time beyond this is no sleep that chance hid: the sleeps are too brief to read, or the
     * hypervisor took the CPU. */
    MAX_UNSEEN_PERIODS = 10,
    /* Running time that the CPU source may still hold, or give to another thread's sample. */
    SLACK_PERIODS = 2,
    MERGED_SHARE_OF_SLEEP = 2,
};

#define MAX_MERGED_NS SB_NS_PER_S
#define COVER_CHECK_INTERVAL_NS (25 * SB_NS_PER_MS)

static uint64_t minus(uint64_t from, uint64_t amount)
{
    return from > amount ? from - amount : 0;
}

static uint64_t running_ns(const struct sb_wall_thread *thread)
{
    return minus(thread->watched.times.running_ns, thread->start.running_ns);
}

static uint64_t queued_ns(const struct sb_wall_thread *thread)
{
    return minus(thread->watched.times.queued_ns, thread->start.queued_ns);
}

/* Exact for a blocked thread. For a running one it includes the turn or wait that is under way. */
static uint64_t owed_blocked_ns(const struct sb_wall_thread *thread,
                                const struct sb_wall_terms *terms, uint64_t now_ns)
{
    return minus(SB_MIN(now_ns, terms->end_ns), thread->start_ns + running_ns(thread) +
                                                    queued_ns(thread) + thread->charged_blocked_ns);
}

/* In whole periods, a sample takes all that it has begun, as far as the thread has any left. */
static uint64_t round_weight_ns(const struct sb_wall_thread *thread,
                                const struct sb_wall_terms *terms, uint64_t owed_ns)
{
    if (!terms->options.whole_periods)
        return owed_ns;
    uint64_t period_ns = terms->recording->options.period_ns;
    uint64_t given_ns = thread->charged_running_ns + thread->charged_queued_ns +
                        thread->charged_blocked_ns - (uint64_t)thread->unrounded_ns;
    uint64_t left_ns = minus(terms->until_ns, thread->start_ns + given_ns);

    return SB_MIN(owed_ns + period_ns - 1, left_ns) / period_ns * period_ns;
}

struct sb_wall_thread *sb_wall_thread_create(int pid, uint32_t tid)
{
    struct sb_wall_thread *thread = calloc(1, sizeof *thread);

    if (!thread)
        return NULL;
    thread->start_ns = thread->seen_ns = sb_now_ns();
    sb_blocked_thread_init(&thread->watched, tid, thread->start_ns);
    if (sb_blocked_thread_read_times(&thread->watched, pid, &thread->start) < 0) {
        sb_blocked_thread_deinit(&thread->watched);
        free(thread);
        return NULL;
    }
    thread->watched.times = thread->start;
    return thread;
}

static void free_thread(void *argument)
{
    struct sb_wall_thread *thread = argument;

    sb_kept_stack_deinit(&thread->running.kept);
    sb_kept_stack_deinit(&thread->blocked.kept);
    free(thread);
}

void sb_wall_thread_destroy(struct sb_wall_thread *thread, struct sb_recording *recording)
{
    sb_blocked_thread_deinit(&thread->watched);
    free(thread->unsampled.items);
    sb_recording_submit(recording,
                        &(struct sb_job){ SB_JOB_CALL, .call = { free_thread, thread } });
}

void sb_wall_thread_count_from_birth(struct sb_wall_thread *thread, uint64_t birth_ns)
{
    uint64_t latest_ns =
        minus(thread->start_ns, thread->start.running_ns + thread->start.queued_ns);

    thread->start_ns = SB_MIN(birth_ns, latest_ns);
    thread->start = (struct sb_thread_times){ 0 };
}

void sb_wall_thread_count_from_gap(struct sb_wall_thread *thread, uint64_t gap_ns)
{
    sb_wall_thread_count_from_birth(thread, thread->start_ns);
    thread->birth_gap_ns = gap_ns;
}

static bool is_usable(const struct sb_wall_stack *stack, const struct sb_wall_context *context)
{
    return stack->is_set && stack->generation == context->terms->recording->generation;
}

/* Gives the snapshot's time and value to a stack or, if that is NULL, to the gap. */
static int add(struct sb_wall_thread *thread, struct sb_wall_context *context,
               struct sb_wall_stack *stack, enum sb_gap gap, struct sb_snapshot snapshot)
{
    struct sb_recording *recording = context->terms->recording;
    struct sb_process nameless = { .pid = context->stacks.pid };
    struct sb_job job = { stack ? SB_JOB_REPEAT : SB_JOB_GAP,
                          .process = context->process ?: &nameless, .snapshot = snapshot,
                          .kept = stack ? &stack->kept : NULL, .gap = gap };

    if (snapshot.value == 0)
        return 0;
    job.snapshot.tid = thread->watched.tid;
    sb_recording_count(recording, (struct sb_window_counts){ .samples = stack != NULL });
    return sb_recording_submit(recording, &job);
}

static struct sb_snapshot weight_at(uint64_t time_ns, uint64_t weight_ns)
{
    return (struct sb_snapshot){ .time_ns = time_ns, .value = weight_ns };
}

static void charge_blocked(struct sb_wall_thread *thread, const struct sb_wall_terms *terms,
                           uint64_t owed_ns)
{
    uint64_t weight_ns = round_weight_ns(thread, terms, owed_ns);

    thread->charged_blocked_ns += weight_ns;
    thread->unadded_ns += weight_ns;
}

/* The sample has a time at which the thread was seen asleep, as labels go by that. */
static int add_unadded(struct sb_wall_thread *thread, struct sb_wall_context *context,
                       bool renews_extra)
{
    struct sb_snapshot snapshot = weight_at(thread->asleep_ns, thread->unadded_ns);

    thread->unadded_ns = 0;
    if (renews_extra && snapshot.value > 0)
        sb_wall_capture_extra(thread, context, &snapshot);
    return add(thread, context, &thread->blocked, SB_GAP_LOST, snapshot);
}

/* What is owed when a new sleep is found is the end of the previous one and the start of this one.
 * Each lies somewhere in a gap between two looks, so they share it as the gaps do. */
static int end_previous_sleep(struct sb_wall_thread *thread, struct sb_wall_context *context,
                              uint64_t now_ns)
{
    uint64_t gaps_ns = thread->waking_gap_ns + now_ns - thread->seen_ns + 1;
    double share = (double)thread->waking_gap_ns / (double)gaps_ns;
    uint64_t end_ns = (uint64_t)(share * (double)owed_blocked_ns(thread, context->terms, now_ns));

    end_ns = SB_MIN(end_ns, thread->waking_gap_ns);
    if (context->terms->options.whole_periods)
        end_ns -= end_ns % context->terms->recording->options.period_ns;
    if (is_usable(&thread->blocked, context))
        charge_blocked(thread, context->terms, end_ns);
    return add_unadded(thread, context, false);
}

static int go_on_sleeping(struct sb_wall_thread *thread, struct sb_wall_context *context,
                          bool is_new)
{
    uint64_t batch_ns =
        SB_MIN((thread->seen_ns - thread->blocked_since_ns) / MERGED_SHARE_OF_SLEEP, MAX_MERGED_NS);

    thread->asleep_ns = thread->seen_ns;
    charge_blocked(thread, context->terms,
                   owed_blocked_ns(thread, context->terms, thread->seen_ns));
    /* Only a sample in the profile keeps the stack's modules from being let go. */
    if (is_new && thread->unadded_ns == 0)
        thread->blocked.is_set = false;
    return context->terms->merges_repeats && thread->unadded_ns < batch_ns
               ? 0
               : add_unadded(thread, context, !is_new);
}

static int give_up_blocked_time(struct sb_wall_thread *thread, struct sb_wall_context *context,
                                uint64_t weight_ns)
{
    thread->charged_blocked_ns += weight_ns;
    return add(thread, context, NULL,
               thread->is_unreadable ? SB_GAP_UNREADABLE : SB_GAP_BRIEF_WAITS,
               weight_at(thread->seen_ns, weight_ns));
}

static int add_queued_time(struct sb_wall_thread *thread, struct sb_wall_context *context)
{
    struct sb_wall_stack *stack = is_usable(&thread->running, context) ? &thread->running : NULL;
    uint64_t weight_ns = round_weight_ns(thread, context->terms,
                                         minus(queued_ns(thread), thread->charged_queued_ns));

    thread->charged_queued_ns += weight_ns;
    return add(thread, context, stack, SB_GAP_NO_SIGNAL,
               (struct sb_snapshot){ thread->seen_ns, weight_ns, .queued_ns = weight_ns });
}

/* What running samples have not taken by now is noted with its time, so that it forms no lump. */
static int check_cover(struct sb_wall_thread *thread, struct sb_wall_context *context)
{
    if (thread->seen_ns < thread->next_cover_check_ns)
        return 0;
    thread->next_cover_check_ns = thread->seen_ns + COVER_CHECK_INTERVAL_NS;
    sb_shortfall_note(&thread->unsampled, thread->seen_ns, running_ns(thread),
                      thread->charged_running_ns);
    return thread->blocked_since_ns && is_usable(&thread->running, context) &&
                   queued_ns(thread) > thread->charged_queued_ns + COVER_CHECK_INTERVAL_NS
               ? add_queued_time(thread, context)
               : 0;
}

static int look_eagerly(struct sb_wall_thread *thread, struct sb_wall_context *context,
                        struct sb_snapshot *out)
{
    const struct sb_wall_terms *terms = context->terms;
    uint64_t turns_before = thread->watched.times.turns;
    int state, looks = 0;

    if (!is_usable(&thread->blocked, context))
        sb_blocked_thread_forget_stack(&thread->watched);
    do
        state = sb_wall_read_stack(thread, context, out);
    while (state == SB_THREAD_RUNNING && ++looks < EAGER_LOOKS &&
           thread->watched.times.turns != turns_before &&
           owed_blocked_ns(thread, terms, out->time_ns) >
               EAGER_PERIODS * terms->recording->options.period_ns);
    return state;
}

int sb_wall_thread_look(struct sb_wall_thread *thread, struct sb_wall_context *context)
{
    uint64_t turns_before = thread->watched.times.turns;
    uint64_t period_ns = context->terms->recording->options.period_ns;
    struct sb_snapshot snapshot;
    int state = look_eagerly(thread, context, &snapshot), result = 0;
    uint64_t now_ns = snapshot.time_ns;

    if (state != SB_THREAD_UNCHANGED && state != -ESRCH && thread->blocked_since_ns) {
        thread->blocked_since_ns = 0;
        thread->waking_gap_ns = now_ns - thread->seen_ns;
        result = add_unadded(thread, context, false);
    }
    if (state == SB_THREAD_READ) {
        thread->start_ns -= thread->birth_gap_ns / 2;
        result = end_previous_sleep(thread, context, now_ns) ?: result;
        state = sb_wall_keep_stack(thread, context, &snapshot);
        thread->blocked_since_ns = state == SB_THREAD_READ ? now_ns : 0;
    }
    thread->birth_gap_ns = 0;
    thread->has_ended = state == -ESRCH;
    if (state == -ESRCH || state == -ENOMEM)
        return state == -ENOMEM ? sb_fail_no_memory() : result;
    thread->seen_ns = now_ns;
    thread->is_unreadable = state < 0;
    if (state == SB_THREAD_READ || state == SB_THREAD_UNCHANGED)
        result = go_on_sleeping(thread, context, state == SB_THREAD_READ) ?: result;
    /* Until a thread gets its next turn, its wait for that turn looks like blocked time. */
    else if (state < 0 || thread->watched.times.turns != turns_before)
        result =
            give_up_blocked_time(thread, context,
                                 minus(owed_blocked_ns(thread, context->terms, now_ns),
                                       MAX_UNSEEN_PERIODS * SB_MAX(period_ns, 10 * SB_NS_PER_MS)))
                ?: result;
    return check_cover(thread, context) ?: result;
}

struct sb_kept_stack *sb_wall_thread_observe(struct sb_wall_thread *thread,
                                             const struct sb_wall_terms *terms,
                                             struct sb_snapshot *snapshot)
{
    uint64_t owed_running_ns = minus(running_ns(thread), thread->charged_running_ns);
    uint64_t share_ns = minus(queued_ns(thread), thread->charged_queued_ns);
    uint64_t ran_ns = snapshot->value;

    if (owed_running_ns > ran_ns)
        share_ns = (uint64_t)((double)share_ns * (double)ran_ns / (double)owed_running_ns);
    thread->charged_running_ns += ran_ns;
    thread->charged_queued_ns += share_ns;
    thread->unrounded_ns += (int64_t)(ran_ns + share_ns);
    snapshot->value = round_weight_ns(thread, terms, (uint64_t)SB_MAX(thread->unrounded_ns, 0));
    thread->unrounded_ns -= (int64_t)snapshot->value;
    thread->unshown_queued_ns += share_ns;
    snapshot->queued_ns = SB_MIN(thread->unshown_queued_ns, snapshot->value);
    thread->unshown_queued_ns -= snapshot->queued_ns;
    if (snapshot->value > 0) {
        thread->running.is_set = true;
        thread->running.generation = terms->recording->generation;
    }
    return &thread->running.kept;
}

static int add_unsampled_running_time(struct sb_wall_thread *thread,
                                      struct sb_wall_context *context)
{
    struct sb_recording *recording = context->terms->recording;
    sb_shortfall *unsampled = &thread->unsampled;
    uint64_t added_ns = 0;
    int result = 0;

    sb_shortfall_note(unsampled, thread->seen_ns, running_ns(thread), thread->charged_running_ns);
    if (sb_shortfall_ns(unsampled) <= SLACK_PERIODS * recording->options.period_ns)
        return 0;
    for (size_t i = 0; i < unsampled->count; i++) {
        const struct sb_shortfall_step *step = &unsampled->items[i];

        result = add(thread, context, NULL, context->process ? context->process->gap : SB_GAP_ENDS,
                     weight_at(step->time_ns, step->missing_ns - added_ns))
                     ?: result;
        added_ns = step->missing_ns;
    }
    unsampled->count = 0;
    thread->charged_running_ns += added_ns;
    sb_recording_cover(recording, context->process, added_ns);
    return result;
}

int sb_wall_thread_settle(struct sb_wall_thread *thread, struct sb_wall_context *context,
                          uint64_t until_ns)
{
    const struct sb_wall_terms *terms = context->terms;
    int result = add_unsampled_running_time(thread, context);
    uint64_t blocked_ns =
        owed_blocked_ns(thread, terms, thread->blocked_since_ns ? until_ns : thread->seen_ns);

    /* For a thread that never slept, this is the turn or the wait that is under way. */
    if (is_usable(&thread->blocked, context)) {
        charge_blocked(thread, terms, blocked_ns);
    } else if (is_usable(&thread->running, context) && !thread->is_unreadable) {
        blocked_ns = round_weight_ns(thread, terms, blocked_ns);
        thread->charged_blocked_ns += blocked_ns;
        result = add(thread, context, &thread->running, SB_GAP_LOST,
                     weight_at(thread->seen_ns, blocked_ns))
                     ?: result;
    } else {
        result = give_up_blocked_time(thread, context, round_weight_ns(thread, terms, blocked_ns))
                     ?: result;
    }
    result = add_unadded(thread, context, false) ?: result;
    return add_queued_time(thread, context) ?: result;
}
