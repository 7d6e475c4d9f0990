#include "record/wall_thread.h"

#include "base/clock.h"
#include "base/error.h"
#include "record/attach/refusal.h"

#include <errno.h>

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
static uint64_t owed_blocked_ns(const struct sb_wall_thread *thread, uint64_t now_ns)
{
    return minus(now_ns, thread->start_ns + running_ns(thread) + queued_ns(thread) +
                             thread->charged_blocked_ns);
}

bool sb_wall_thread_init(struct sb_wall_thread *thread, int pid, uint32_t tid, uint64_t now_ns)
{
    *thread = (struct sb_wall_thread){ .start_ns = now_ns, .seen_ns = now_ns };
    sb_blocked_thread_init(&thread->watched, tid, now_ns);
    if (sb_blocked_thread_read_times(&thread->watched, pid, &thread->start) < 0) {
        sb_blocked_thread_deinit(&thread->watched);
        return false;
    }
    thread->watched.times = thread->start;
    return true;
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
    return stack->is_set && stack->walked.window == context->recording->window;
}

/* With no usable stack, the time is unsampled. */
static int add(const struct sb_wall_thread *thread, struct sb_wall_context *context,
               const struct sb_wall_stack *stack, uint64_t weight_ns)
{
    struct sb_recording *recording = context->recording;
    struct sb_process nameless = { .pid = context->stacks.pid };

    if (weight_ns == 0)
        return 0;
    if (stack && is_usable(stack, context))
        return sb_recording_add_walked(recording, &stack->walked, thread->seen_ns, weight_ns);
    return sb_recording_add_unsampled(recording, context->process ? context->process : &nameless,
                                      thread->watched.tid, thread->seen_ns, weight_ns);
}

static int add_off_cpu(const struct sb_wall_thread *thread, struct sb_wall_context *context,
                       const struct sb_wall_stack *stack, uint64_t weight_ns)
{
    context->recording->off_cpu_ns += weight_ns;
    return add(thread, context, stack, weight_ns);
}

static void charge_blocked(struct sb_wall_thread *thread, uint64_t weight_ns)
{
    thread->charged_blocked_ns += weight_ns;
    thread->unadded_ns += weight_ns;
}

static int add_unadded(struct sb_wall_thread *thread, struct sb_wall_context *context)
{
    uint64_t weight_ns = thread->unadded_ns;

    thread->unadded_ns = 0;
    return add_off_cpu(thread, context, &thread->blocked, weight_ns);
}

/* Returns an sb_thread_state, and for SB_THREAD_READ the walked stack. */
static int look_and_walk(struct sb_wall_thread *thread, struct sb_wall_context *context,
                         uint64_t now_ns, struct sb_walked *out)
{
    struct sb_snapshot snapshot;
    int state;

    if (!is_usable(&thread->blocked, context))
        sb_blocked_thread_forget_stack(&thread->watched);
    do {
        state = sb_blocked_thread_look(&thread->watched, &context->stacks, now_ns, &snapshot);
        if (state != SB_THREAD_READ)
            return state;
        if (sb_recording_walk(context->recording, context->process, &snapshot, out) < 0)
            return -ENOMEM;
    } while (out->end == SB_WALK_STACK_CUT &&
             sb_blocked_thread_widen(&thread->watched, &context->stacks));
    return state;
}

/* What is owed when a new sleep is found is the end of the previous one and the start of this one.
 * Each lies somewhere in a gap between two looks, so they share it as the gaps do. */
static int end_previous_sleep(struct sb_wall_thread *thread, struct sb_wall_context *context,
                              uint64_t gap_ns, uint64_t now_ns)
{
    double share = (double)thread->waking_gap_ns / (double)(thread->waking_gap_ns + gap_ns + 1);
    uint64_t end_ns = (uint64_t)(share * (double)owed_blocked_ns(thread, now_ns));

    if (is_usable(&thread->blocked, context))
        charge_blocked(thread, SB_MIN(end_ns, thread->waking_gap_ns));
    return add_unadded(thread, context);
}

static int go_on_sleeping(struct sb_wall_thread *thread, struct sb_wall_context *context,
                          uint64_t now_ns)
{
    uint64_t batch_ns =
        SB_MIN((now_ns - thread->blocked_since_ns) / MERGED_SHARE_OF_SLEEP, MAX_MERGED_NS);

    charge_blocked(thread, owed_blocked_ns(thread, now_ns));
    return context->merges_repeats && thread->unadded_ns < batch_ns ? 0
                                                                    : add_unadded(thread, context);
}

static int give_up_unseen_time(struct sb_wall_thread *thread, struct sb_wall_context *context,
                               uint64_t now_ns)
{
    uint64_t unseen_ns =
        minus(owed_blocked_ns(thread, now_ns),
              MAX_UNSEEN_PERIODS * SB_MAX(context->recording->period_ns, 10 * SB_NS_PER_MS));

    thread->charged_blocked_ns += unseen_ns;
    return add_off_cpu(thread, context, NULL, unseen_ns);
}

static int note_refusal(struct sb_wall_context *context, int error)
{
    sb_fail_reading(error, context->stacks.pid);
    return sb_recording_note(context->recording, "some blocked time is unsampled: %s",
                             sb_last_error());
}

int sb_wall_thread_look(struct sb_wall_thread *thread, struct sb_wall_context *context)
{
    uint64_t now_ns = sb_now_ns(), turns_before = thread->watched.times.turns;
    struct sb_walked walked;
    int state = look_and_walk(thread, context, now_ns, &walked);

    for (int look = 1;
         state == SB_THREAD_RUNNING && look < EAGER_LOOKS &&
         thread->watched.times.turns != turns_before &&
         owed_blocked_ns(thread, now_ns) > EAGER_PERIODS * context->recording->period_ns;
         look++)
        state = look_and_walk(thread, context, now_ns = sb_now_ns(), &walked);
    thread->has_ended = state == -ESRCH;
    if (state == -ESRCH || state == -ENOMEM)
        return state == -ENOMEM ? sb_fail_no_memory() : 0;

    uint64_t gap_ns = now_ns - thread->seen_ns;
    int result = 0;
    if (state == SB_THREAD_READ)
        thread->start_ns -= thread->birth_gap_ns / 2;
    thread->birth_gap_ns = 0;
    if (state != SB_THREAD_UNCHANGED && thread->blocked_since_ns) {
        thread->blocked_since_ns = 0;
        thread->waking_gap_ns = gap_ns;
        result = add_unadded(thread, context);
    }
    if (state == SB_THREAD_READ && result == 0) {
        result = end_previous_sleep(thread, context, gap_ns, now_ns);
        thread->blocked = (struct sb_wall_stack){ walked, true };
        thread->blocked_since_ns = now_ns;
    }
    thread->seen_ns = now_ns;
    if (result < 0)
        return result;
    if (state == SB_THREAD_READ || state == SB_THREAD_UNCHANGED)
        return go_on_sleeping(thread, context, now_ns);
    /* Until a thread gets its next turn, its wait for that turn looks like blocked time. */
    if (state < 0 || thread->watched.times.turns != turns_before)
        result = give_up_unseen_time(thread, context, now_ns);
    return state < 0 && result == 0 ? note_refusal(context, -state) : result;
}

void sb_wall_thread_observe(struct sb_wall_thread *thread, const struct sb_walked *walked,
                            uint64_t *weight_ns)
{
    uint64_t owed_running_ns = minus(running_ns(thread), thread->charged_running_ns);
    uint64_t share_ns = minus(queued_ns(thread), thread->charged_queued_ns);

    if (owed_running_ns > *weight_ns)
        share_ns = (uint64_t)((double)share_ns * (double)*weight_ns / (double)owed_running_ns);
    thread->running = (struct sb_wall_stack){ *walked, true };
    thread->charged_running_ns += *weight_ns;
    thread->charged_queued_ns += share_ns;
    *weight_ns += share_ns;
}

int sb_wall_thread_settle(struct sb_wall_thread *thread, struct sb_wall_context *context,
                          uint64_t until_ns)
{
    uint64_t unsampled_ns = minus(running_ns(thread), thread->charged_running_ns);
    uint64_t waited_ns = minus(queued_ns(thread), thread->charged_queued_ns);
    uint64_t blocked_ns =
        owed_blocked_ns(thread, thread->blocked_since_ns ? until_ns : thread->seen_ns);

    if (unsampled_ns <= SLACK_PERIODS * context->recording->period_ns)
        unsampled_ns = 0;
    thread->charged_running_ns += unsampled_ns;
    thread->charged_queued_ns += waited_ns;
    if (is_usable(&thread->blocked, context)) {
        charge_blocked(thread, blocked_ns);
    } else {
        thread->charged_blocked_ns += blocked_ns;
        waited_ns += blocked_ns;
    }
    int result = add_unadded(thread, context);
    if (result == 0)
        result = add_off_cpu(thread, context, &thread->running, waited_ns);
    return result ? result : add(thread, context, NULL, unsampled_ns);
}
