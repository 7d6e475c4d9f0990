/* How much of a thread's time each signal stands for. Time that no sample can fairly stand for is
 * given to none, and shows as unsampled. docs/weights.md explains the estimate as a whole. */
#include "base/array.h"
#include "base/clock.h"
#include "capture/cpu.h"
#include "capture/host.h"
#include "capture/target.h"
#include "capture/vdso_clock.h"

#include <sys/prctl.h>
#include <sys/resource.h>

enum {
    /* A timer signal stands for at most so many times the ticks that found the thread running. */
    MAX_WEIGHT_FACTOR = 3,
    /* What the ticks have miscounted is spread over about so many samples. */
    REPAYING_SAMPLES = 8,
    LEEWAY_STRIDES = 2,
    /* After so long in user mode without a perf signal, the timer takes over again. */
    PERF_SILENT_STRIDES = 4,
    MAX_BIRTH_PERIOD_NS = 500000,
    BIRTH_CLOCK_INTERVAL_NS = 900000,
    NAME_REFRESH_TICKS = 8,
    /* See hold_timer_back(). */
    CALM_STRIDES = 4,
    HELD_TICKS = 2,
    MAX_HELD_NS = 100000000,
    TIME_PER_MISSED_TIME = 512,
};

/* What passed between two timer signals: exactly, and as the kernel counts it in whole ticks. */
struct lapse {
    int64_t exact_ns, user_ns, system_ns;
};

static int64_t stride_ns(const struct sb_target *target)
{
    return (int64_t)sb_capture_stride_ns(target->capture);
}

static int64_t uncharged_ns(const struct sb_target *target)
{
    return (int64_t)(target->timer_clock_ns - target->charged_ns);
}

static int64_t take_growth_ns(uint64_t *total_ns, uint64_t now_ns)
{
    int64_t growth_ns = (int64_t)(now_ns - *total_ns);

    *total_ns = now_ns;
    return growth_ns;
}

static uint64_t read_used_ns(const struct sb_target *target)
{
    return sb_vdso_clock_ns(CLOCK_THREAD_CPUTIME_ID) - target->start_cpu_ns;
}

static int64_t count_expiries(const siginfo_t *info)
{
    return 1 + (int64_t)SB_MAX(info->si_overrun, 0);
}

/* A timer that signals at every tick measures the exact time by its overruns. */
static struct lapse measure_lapse(struct sb_target *target, const siginfo_t *info)
{
    int64_t tick_ns = (int64_t)target->capture->tick_ns;
    bool is_slow = sb_capture_is_slow(target->capture) || target->held_ns;
    struct lapse lapse = {
        .exact_ns = is_slow ? (int64_t)(read_used_ns(target) - target->timer_clock_ns)
                            : count_expiries(info) * SB_EVERY_TICK_NS,
        .user_ns = take_growth_ns(&target->user_ns,
                                  sb_vdso_clock_ns(sb_thread_clock(0, SB_CPU_TIME_USER_TICKS))),
    };

    /* Mostly, user time explains it all and the second reading can be saved. */
    if (is_slow || lapse.user_ns < tick_ns * 3 / 4 || lapse.user_ns + tick_ns < lapse.exact_ns)
        lapse.system_ns = take_growth_ns(&target->system_ns,
                                         sb_vdso_clock_ns(sb_thread_clock(0, SB_CPU_TIME_TICKS)) -
                                             target->user_ns);
    target->timer_clock_ns += (uint64_t)lapse.exact_ns;
    target->ticks = lapse.system_ns <= 0 ? SB_TICKS_IN_USER
                    : lapse.user_ns > 0  ? SB_TICKS_IN_BOTH
                                         : SB_TICKS_IN_KERNEL;
    target->lapse = (struct sb_lapse){ (uint32_t)(lapse.exact_ns / 1000),
                                       (uint32_t)((lapse.user_ns + lapse.system_ns) / 1000) };
    return lapse;
}

/* A signal is late after a long system call, and then rightly stands for all of it. But if many
 * ticks found the thread in user mode, the signal was blocked, and that time was spent elsewhere.
 * Returns that time. */
static int64_t leave_out_blocked_time(struct sb_target *target, struct lapse *lapse)
{
    int64_t blocked_ns = SB_MIN(lapse->user_ns, lapse->exact_ns);

    blocked_ns = SB_MIN(blocked_ns, uncharged_ns(target)) - stride_ns(target);
    if (lapse->user_ns <= MAX_WEIGHT_FACTOR * stride_ns(target) || blocked_ns <= 0)
        return 0;
    target->charged_ns += (uint64_t)blocked_ns;
    lapse->exact_ns -= blocked_ns;
    lapse->user_ns -= blocked_ns;
    return blocked_ns;
}

static bool has_slept(struct sb_target *target)
{
    struct rusage usage;

    usage.ru_nvcsw = 0;
    SB_SYSCALL(SYS_getrusage, RUSAGE_THREAD, &usage);
    bool has_more = usage.ru_nvcsw != target->sleeps;

    target->sleeps = usage.ru_nvcsw;
    return has_more;
}

/* A sample weighs `due_ns`, the ticks that led to it, and what those miscounted. But a lapse with a
 * sleep in it holds the end of an earlier burst, which this sample says nothing about. That
 * miscount is spread over the next samples. A large debt is paid only while the bursts go on. */
static int64_t weigh_tick(struct sb_target *target, const struct lapse *lapse, int64_t due_ns)
{
    int64_t miscount_ns = lapse->exact_ns - lapse->user_ns - lapse->system_ns;
    int64_t leeway_ns = LEEWAY_STRIDES * stride_ns(target);
    bool is_steady = __builtin_labs(miscount_ns) <= (int64_t)target->capture->tick_ns / 16;
    int64_t set_aside_ns = is_steady ? SB_MAX(target->owed_ns - leeway_ns / 4, 0) : 0;
    int64_t owed_ns = target->owed_ns - set_aside_ns;
    int64_t weight_ns = due_ns + owed_ns / REPAYING_SAMPLES;

    if (is_steady || (target->tick_count > 1 && !has_slept(target)))
        weight_ns += miscount_ns;
    owed_ns += due_ns + miscount_ns;
    weight_ns = SB_MIN(SB_MAX(weight_ns, owed_ns - leeway_ns), owed_ns + leeway_ns);
    weight_ns = SB_MAX(SB_MIN(weight_ns, MAX_WEIGHT_FACTOR * due_ns), SB_EVERY_TICK_NS);
    target->owed_ns = owed_ns - weight_ns + set_aside_ns * 3 / 4;
    return weight_ns;
}

/* Beside a perf clock, the timer must tell of each tick whether it found the thread in the kernel.
 */
static void set_on_perf_clock(struct sb_target *target, bool is_on)
{
    const struct timespec interval =
        sb_timespec_from_ns(is_on ? SB_EVERY_TICK_NS : (uint64_t)stride_ns(target));
    const struct itimerspec schedule = { interval, interval };

    target->on_perf_clock = is_on;
    if (sb_capture_is_slow(target->capture))
        SB_SYSCALL(SYS_timer_settime, target->timer, 0, &schedule, NULL);
}

/* The charge runs ahead of the thread after a first sample, and when a hypervisor steals time. */
static void skip_perf_samples_ahead(struct sb_target *target, uint64_t used_ns)
{
    int64_t ahead_ns = (int64_t)(target->charged_ns - used_ns);

    target->perf_samples_to_skip =
        ahead_ns > 0 ? (uint32_t)((uint64_t)ahead_ns / target->capture->period_ns) : 0;
}

/* The few ticks that find a brief thread in the kernel stand for the system time of others too. */
static int64_t borrow_system_time(struct sb_target *target, int64_t wanted_ns)
{
    _Atomic int64_t *carried_ns = &sb_ring_settings(&target->capture->ring)->carried_ns;
    int64_t available_ns = *carried_ns;
    int64_t taken_ns = target->birth_period_ns ? SB_MAX(SB_MIN(available_ns, wanted_ns), 0) : 0;

    *carried_ns -= taken_ns;
    target->charged_ns -= (uint64_t)taken_ns;
    return taken_ns;
}

/* While the perf clock finds a thread in user mode every time, ticks only cost it signals. So the
 * timer is kept just out of reach, and is back soon after the perf clock has missed a beat. */
static void hold_timer_back(struct sb_target *target, int64_t gap_ns, int64_t period_ns)
{
    int64_t reach_ns = period_ns * 3 / 2;

    target->calm_ns = gap_ns < reach_ns ? target->calm_ns + period_ns : 0;
    if (target->held_ns)
        target->held_ns += period_ns;
    if (target->calm_ns < CALM_STRIDES * stride_ns(target) ||
        target->timer_clock_ns < target->next_hold_ns || target->held_ns >= MAX_HELD_NS ||
        target->held_until_ns - target->held_ns > reach_ns)
        return;
    int64_t delay_ns = reach_ns + HELD_TICKS * (int64_t)target->capture->tick_ns;
    const struct itimerspec schedule = { sb_timespec_from_ns(SB_EVERY_TICK_NS),
                                         sb_timespec_from_ns((uint64_t)delay_ns) };

    target->held_ns = target->held_ns ?: 1;
    target->held_until_ns = target->held_ns + delay_ns;
    SB_SYSCALL(SYS_timer_settime, target->timer, 0, &schedule, NULL);
}

/* Unless this signal ends a system call, nothing tells where the time went that the perf clock
 * has missed meanwhile. It goes to no sample, and must stay a small part of the whole. */
static void end_hold(struct sb_target *target, struct lapse *lapse, bool ends_call)
{
    int64_t missed_ns = uncharged_ns(target) - (int64_t)target->capture->period_ns;

    lapse->exact_ns -= SB_MIN(lapse->exact_ns, target->held_ns);
    lapse->user_ns -= SB_MIN(lapse->user_ns, target->held_ns);
    target->held_ns = target->held_until_ns = 0;
    if (ends_call)
        return;
    lapse->system_ns = 0;
    if (missed_ns <= 0)
        return;
    target->charged_ns += (uint64_t)missed_ns;
    target->next_hold_ns = target->timer_clock_ns + (uint64_t)missed_ns * TIME_PER_MISSED_TIME;
}

/* Beside the perf clock, a tick counts only if it found the thread in the kernel. It then stands
 * for the time that the perf clock did not see. */
static int64_t weigh_tick_beside_perf(struct sb_target *target, const struct lapse *lapse)
{
    int64_t unseen_ns = SB_MAX(uncharged_ns(target), 0);
    int64_t half_tick_ns = (int64_t)target->capture->tick_ns / 2;

    skip_perf_samples_ahead(target, target->timer_clock_ns);
    if (lapse->system_ns >= half_tick_ns) {
        int64_t counted_ns = target->unsampled_ticks_ns + lapse->system_ns;

        target->unsampled_ticks_ns = counted_ns + half_tick_ns < stride_ns(target) ? counted_ns : 0;
        if (target->unsampled_ticks_ns)
            return 0;
        return SB_MIN(unseen_ns, MAX_WEIGHT_FACTOR * counted_ns) +
               borrow_system_time(target, counted_ns * 3 / 2 - unseen_ns);
    }
    target->perf_silence_ns += SB_MIN(lapse->exact_ns, lapse->user_ns);
    if (target->perf_silence_ns <= PERF_SILENT_STRIDES * stride_ns(target))
        return 0;
    set_on_perf_clock(target, false);
    target->birth_period_ns = 0;
    target->owed_ns = unseen_ns - SB_MIN(unseen_ns, target->perf_silence_ns);
    return unseen_ns - target->owed_ns;
}

/* Most short threads end before any tick finds them, and those that are found stand for the rest.
 * That is right on average. What each ending thread was over- or undercharged is carried to later
 * first samples, which makes the total right as well. */
static int64_t take_carried_ns(const struct sb_target *target, int64_t weight_ns)
{
    _Atomic int64_t *carried_ns = &sb_ring_settings(&target->capture->ring)->carried_ns;
    int64_t share_ns = atomic_load_explicit(carried_ns, memory_order_relaxed) / 2;

    share_ns = SB_MAX(share_ns, -weight_ns * 15 / 16);
    share_ns = SB_MIN(share_ns, (MAX_WEIGHT_FACTOR - 1) * stride_ns(target));
    atomic_fetch_sub_explicit(carried_ns, share_ns, memory_order_relaxed);
    return share_ns;
}

/* Threads in step with the tick can be overcharged by more than first samples can give back. */
static bool must_share_overcharge(const struct sb_target *target)
{
    return target->tick_count < SB_BRIEF_SAMPLES &&
           sb_ring_settings(&target->capture->ring)->carried_ns <
               -2 * LEEWAY_STRIDES * stride_ns(target);
}

uint64_t sb_target_settle(struct sb_target *target)
{
    struct sb_ring_settings *shared = sb_ring_settings(&target->capture->ring);
    uint64_t used_ns = read_used_ns(target);
    int64_t rest_ns = take_growth_ns(&target->charged_ns, used_ns);

    if ((int)target->tid != sb_host.pid &&
        target->start_cpu_ns + used_ns < SB_BRIEF_SAMPLES * (uint64_t)stride_ns(target)) {
        int64_t exact_us = (int64_t)(target->start_cpu_ns + used_ns) / 1000;
        int64_t miscount_us =
            (int64_t)sb_vdso_clock_ns(sb_thread_clock(0, SB_CPU_TIME_TICKS)) / 1000 - exact_us;

        shared->brief.count++;
        shared->brief.exact_us += exact_us;
        shared->brief.miscount_us += miscount_us;
        shared->brief.miscount_squares += miscount_us * miscount_us;
    }
    /* More than this was missed for some other reason. */
    if (rest_ns < MAX_WEIGHT_FACTOR * stride_ns(target) && !shared->paused)
        atomic_fetch_add_explicit(&shared->carried_ns, rest_ns, memory_order_relaxed);
    return target->start_cpu_ns + used_ns;
}

uint64_t sb_target_weigh_timer(struct sb_target *target, const siginfo_t *info, bool ends_call)
{
    struct lapse lapse = measure_lapse(target, info);
    uint64_t tick = target->tick_count++;

    if (tick < NAME_REFRESH_TICKS || tick % NAME_REFRESH_TICKS == 0 || target->held_ns)
        SB_SYSCALL(SYS_prctl, PR_GET_NAME, target->name);
    if (target->held_ns)
        end_hold(target, &lapse, ends_call);
    int64_t blocked_ns = leave_out_blocked_time(target, &lapse);
    int64_t due_ns = sb_capture_is_slow(target->capture)
                         ? count_expiries(info) * stride_ns(target) - blocked_ns
                         : lapse.user_ns + lapse.system_ns;
    int64_t weight_ns = target->on_perf_clock ? weigh_tick_beside_perf(target, &lapse)
                                              : weigh_tick(target, &lapse, SB_MAX(due_ns, 0));

    target->charged_ns += (uint64_t)weight_ns;
    if (target->on_perf_clock || (tick > 0 && !must_share_overcharge(target)))
        return (uint64_t)weight_ns;
    /* What the first sample has too much makes up for the time after the last. */
    if (tick == 0)
        target->owed_ns = SB_MAX(target->owed_ns, 0);
    return (uint64_t)(weight_ns + take_carried_ns(target, weight_ns));
}

/* Of several ticks only the last counts, and only the registers tell of that one. */
enum sb_cpu_mode sb_target_mode(struct sb_target *target, enum sb_cpu_mode entry)
{
    struct rusage usage;

    if (target->ticks == SB_TICKS_IN_KERNEL || entry == SB_MODE_SYSTEM_CALL)
        return entry;
    if (entry != SB_MODE_PAGE_FAULT)
        return SB_MODE_USER;
    usage.ru_minflt = usage.ru_majflt = 0;
    SB_SYSCALL(SYS_getrusage, RUSAGE_THREAD, &usage);
    long faults = usage.ru_minflt + usage.ru_majflt, earlier = target->faults;

    target->faults = faults;
    return SB_CPU_MARKS_FAULTS && faults != earlier ? entry : SB_MODE_USER;
}

/* A clock's first signal comes a whole period after its start. So that threads which are all alike
 * are not sampled at the same ages, each has a short period of its own, and a random head start. */
uint32_t sb_target_choose_birth_clock(struct sb_target *target)
{
    const struct sb_capture *capture = target->capture;
    struct sb_ring_settings *shared = sb_ring_settings(&capture->ring);

    if (!capture->perf_signals || !shared->last_birth_clock_ns || shared->paused ||
        (int)target->tid == sb_host.pid)
        return 0;
    uint64_t now_ns = sb_vdso_clock_ns(CLOCK_MONOTONIC);
    uint64_t noise = now_ns * UINT64_C(0x9e3779b97f4a7c15);
    uint64_t longest_ns = SB_MIN(capture->period_ns, (uint64_t)MAX_BIRTH_PERIOD_NS);

    if (now_ns < shared->next_birth_clock_ns || now_ns > shared->last_birth_clock_ns)
        return 0;
    shared->next_birth_clock_ns =
        SB_MAX(shared->next_birth_clock_ns, now_ns - 16 * (uint64_t)BIRTH_CLOCK_INTERVAL_NS) +
        BIRTH_CLOCK_INTERVAL_NS;
    target->birth_period_ns = longest_ns / 2 + (noise >> 40) % (longest_ns / 2 + 1);
    target->birth_credit_ns = (noise >> 8) % capture->period_ns;
    set_on_perf_clock(target, true);
    return (uint32_t)target->birth_period_ns;
}

static uint64_t weigh_birth_clock(struct sb_target *target, bool is_first)
{
    uint64_t period_ns = target->capture->period_ns;

    /* What came before the clock, and half a period for the thread's end, is no system time. */
    if (is_first)
        target->charged_ns = read_used_ns(target) - target->birth_period_ns / 2;
    target->charged_ns += target->birth_period_ns;
    target->birth_credit_ns += target->birth_period_ns;
    if (target->birth_credit_ns < period_ns)
        return 0;
    target->birth_credit_ns -= period_ns;
    return period_ns;
}

uint64_t sb_target_weigh_perf(struct sb_target *target)
{
    uint64_t weight_ns =
        target->birth_period_ns ?: sb_detuned_period_ns(target->capture->period_ns);
    bool is_first = target->perf_signal_ns == 0;
    int64_t gap_ns = take_growth_ns(&target->perf_signal_ns, sb_vdso_clock_ns(CLOCK_MONOTONIC));

    target->perf_silence_ns = 0;
    /* Signals that were queued while blocked come in a burst, and say nothing of that time. */
    if (target->perf_signal != SB_PERF_BY_TRAP && (uint64_t)gap_ns < weight_ns / 4)
        return 0;
    if (target->birth_period_ns)
        return weigh_birth_clock(target, is_first);
    if (!target->on_perf_clock) {
        set_on_perf_clock(target, true);
        skip_perf_samples_ahead(target, read_used_ns(target) - weight_ns);
    }
    hold_timer_back(target, gap_ns, (int64_t)weight_ns);
    if (target->perf_samples_to_skip > 0) {
        target->perf_samples_to_skip--;
        return 0;
    }
    target->charged_ns += weight_ns;
    return weight_ns;
}
