#include "record/ptrace/escort.h"

#include "base/clock.h"
#include "record/ptrace/target.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Enough to follow a thread that seldom wakes from one wait into the next. One that makes
     * many calls is let go, and escorted anew for the next sample. */
    STOPS_PER_ESCORT = 8,
    MAX_WAKINGS_PER_TICK = 16,
    MAX_BLIND_RESTARTS = 2,
    /* Waking a thread starts its timeout over, which may make it late by this many periods. */
    MAX_PERIODS_LATE = 3,
};

void sb_escort_note_look(struct sb_escorted_thread *thread, bool has_run, uint64_t now_ns)
{
    if (has_run) {
        thread->slept_after_ns = thread->looked_ns;
        thread->slept_by_ns = sb_now_ns();
        thread->wait_is_read = false;
    }
    thread->looked_ns = now_ns;
}

static bool ignores_its_children(const struct sb_escorts *escorts)
{
    return escorts->has_had_children && escorts->ignored_signals & sb_signal_bit(SIGCHLD);
}

/* The fields are cminflt, sigignore and sigcatch. SIGCONT ends a stop, which cuts calls anyway. */
static void read_signal_facts(struct sb_escorts *escorts, struct sb_tracee tracee)
{
    enum { FIRST_FIELD = 3, CHILD_FAULTS = 11, IGNORED = 33, CAUGHT };
    uint64_t fields[CAUGHT + 1] = { 0 };
    char text[1024] = "";

    sb_procfs_read(tracee.pid, tracee.tid, "stat", text, sizeof text);
    const char *cursor = strrchr(text, ')');
    for (int i = FIRST_FIELD; i <= CAUGHT && cursor && (cursor = strchr(cursor + 1, ' ')); i++)
        fields[i] = strtoull(cursor, NULL, 10);
    escorts->has_had_children |= fields[CHILD_FAULTS] != 0;
    escorts->ignored_signals =
        sb_ignored_signals(fields[IGNORED], fields[CAUGHT]) & ~sb_signal_bit(SIGCONT);
}

static bool is_addressee(const struct sb_escorts *escorts, struct sb_tracee tracee)
{
    if (tracee.tid == (uint32_t)tracee.pid)
        return escorts->ignored_signals != 0;
    return ignores_its_children(escorts);
}

/* A running thread may begin a call at any moment, so it is judged by its past. */
static bool needs_escort(struct sb_target_thread *thread)
{
    struct sb_escorted_thread *facts = &thread->escorted;
    struct sb_ptrace_call call;

    if (thread->is_asleep && !facts->wait_is_read) {
        if (!sb_tracee_read_sleeping_call(thread->hold.tracee, &call))
            return facts->makes_fragile_calls;
        facts->wait = sb_wait_describe(thread->hold.tracee, &call);
        facts->wait_is_read = true;
        facts->makes_fragile_calls |= facts->wait.is_fragile;
    }
    return thread->is_asleep ? facts->wait.is_fragile : facts->makes_fragile_calls;
}

static bool has_old_timeout(const struct sb_ptrace_target *target,
                            const struct sb_target_thread *thread, uint64_t now_ns)
{
    const struct sb_escorted_thread *facts = &thread->escorted;

    return thread->is_asleep && facts->wait_is_read && facts->wait.limit_ns != SB_WAIT_UNLIMITED &&
           now_ns - facts->slept_after_ns > MAX_PERIODS_LATE * target->setup->period_ns;
}

/* Returns whether it has woken the thread. To wake one whose timeout has run for long is a risk of
 * its own, as the time left must be inferred. So until the process is seen to get ignored signals
 * such a thread is only seized, which still stops it if it is woken for one and takes it. */
static bool escort(struct sb_ptrace_target *target, struct sb_target_thread *thread,
                   uint64_t now_ns)
{
    struct sb_escorted_thread *facts = &thread->escorted;

    facts->stops_left = STOPS_PER_ESCORT;
    if (thread->hold.state > SB_HOLD_SEIZED || thread->hold.stop_is_asked ||
        !sb_ptrace_target_seize(target, thread))
        return false;
    target->escorts.has_escorted = true;
    facts->has_old_timeout = has_old_timeout(target, thread, now_ns);
    bool can_be_inferred = facts->slept_after_ns && facts->wait.limit_ns != SB_WAIT_LIMIT_UNKNOWN;
    if (facts->has_old_timeout && !target->escorts.has_seen_signal &&
        !(can_be_inferred && ignores_its_children(&target->escorts)))
        return false;
    sb_hold_interrupt(&thread->hold);
    return true;
}

/* Returns whether the addressees may be stopped. */
static bool escort_others(struct sb_ptrace_target *target, uint64_t now_ns)
{
    size_t wakings = 0;

    for (size_t i = 0; i < target->roster.threads.count; i++) {
        struct sb_target_thread *thread = sb_ptrace_target_thread(target, i);

        if (thread->escorted.is_exposed && target->escorts.exposed_count == 1)
            continue;
        /* Were its timeout started over again and again, it would never end. */
        if (thread->hold.mend.blind_restarts > MAX_BLIND_RESTARTS)
            return false;
        if (needs_escort(thread) && escort(target, thread, now_ns) &&
            ++wakings > MAX_WAKINGS_PER_TICK)
            return false;
    }
    return true;
}

void sb_escort_prepare(struct sb_ptrace_target *target, uint64_t now_ns)
{
    struct sb_escorts *escorts = &target->escorts;
    size_t count = target->roster.threads.count;
    bool has_facts = false;

    escorts->exposed_count = 0;
    if (count < 2 || !sb_ptrace_cpu_mends_calls)
        return;
    for (size_t i = 0; i < count; i++) {
        struct sb_target_thread *thread = sb_ptrace_target_thread(target, i);
        bool will_stop = thread->is_due || thread->awaits_sample || thread->hold.mend.has_step;

        if (will_stop && !has_facts)
            read_signal_facts(escorts, thread->hold.tracee);
        has_facts |= will_stop;
        thread->escorted.is_exposed = will_stop && is_addressee(escorts, thread->hold.tracee);
        escorts->exposed_count += thread->escorted.is_exposed;
    }
    if (!escorts->exposed_count || escort_others(target, now_ns))
        return;
    escorts->exposed_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct sb_target_thread *thread = sb_ptrace_target_thread(target, i);

        thread->is_due &= !thread->escorted.is_exposed;
        thread->escorted.is_exposed = false;
    }
}

/* An addressee that goes on may take a signal for which another thread was woken. That one would
 * then leave its call without stopping, or without a sign of the cause. */
static void secure_woken_threads(struct sb_ptrace_target *target, struct sb_tracee stopped)
{
    uint64_t pending = 0;

    sb_procfs_read_number(stopped.pid, stopped.tid, "status", "ShdPnd", 16, &pending);
    if (!(pending & target->escorts.ignored_signals))
        return;
    target->escorts.has_seen_signal = true;
    for (size_t i = 0; i < target->roster.threads.count; i++) {
        struct sb_target_thread *thread = sb_ptrace_target_thread(target, i);
        struct sb_procfs_stat stat;

        thread->hold.may_be_signalled |= thread->hold.state == SB_HOLD_INSIDE_CALL;
        if (thread->escorted.has_old_timeout &&
            sb_procfs_read_stat(stopped.pid, thread->watched.tid, &stat) == 0 && stat.state == 'R')
            sb_hold_interrupt(&thread->hold);
    }
}

/* It is still in the wait that it was seen in if this is its first turn on a CPU since. */
static void date_wait(struct sb_target_thread *thread)
{
    struct sb_thread_times times;

    if (thread->is_asleep &&
        sb_blocked_thread_read_times(&thread->watched, thread->hold.tracee.pid, &times) == 0 &&
        times.turns <= thread->watched.times.turns + 1)
        thread->hold.mend.call_began_ns = thread->escorted.slept_by_ns;
}

bool sb_escort_note_stop(struct sb_ptrace_target *target, struct sb_target_thread *thread)
{
    struct sb_escorts *escorts = &target->escorts;
    struct sb_escorted_thread *facts = &thread->escorted;

    if (facts->has_old_timeout)
        date_wait(thread);
    facts->has_old_timeout = false;
    facts->makes_fragile_calls |= thread->hold.mend.is_open;
    if (facts->is_exposed) {
        facts->is_exposed = false;
        escorts->exposed_count--;
    }
    if (escorts->has_escorted && is_addressee(escorts, thread->hold.tracee))
        secure_woken_threads(target, thread->hold.tracee);
    if (facts->stops_left > 1 || (facts->stops_left && !escorts->exposed_count))
        facts->stops_left--;
    return facts->stops_left > 0;
}
