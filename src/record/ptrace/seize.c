/* Begins to trace a thread, for a sample or for an escort. */
#include "base/clock.h"
#include "record/ptrace/target.h"

bool sb_target_thread_is_alive(const struct sb_target_thread *thread)
{
    struct sb_procfs_stat stat;

    return sb_procfs_read_stat(thread->hold.tracee.pid, thread->watched.tid, &stat) == 0 &&
           stat.state != 'Z' && stat.state != 'X';
}

bool sb_ptrace_target_seize(struct sb_ptrace_target *target, struct sb_target_thread *thread)
{
    if (sb_now_ns() < target->resting_until_ns)
        return false;
    int result = thread->hold.state == SB_HOLD_FREE ? sb_hold_seize(&thread->hold) : 0;

    /* A thread that is ending is refused too. */
    if (result < 0 && !target->refusal_is_told && sb_target_thread_is_alive(thread)) {
        struct sb_feed_event event = { .kind = SB_FEED_REFUSAL, .pid = target->roster.pid };

        event.refusal = -result;
        target->refusal_is_told = sb_helper_tell(&target->setup->ring, &event);
    }
    return thread->hold.state != SB_HOLD_FREE;
}
