/* How much of a thread's time each signal stands for. Time that no sample can fairly stand for is
 * given to none, and shows as unsampled. docs/weights.md explains the estimate as a whole. */
#include "base/array.h"
#include "capture/cpu.h"
#include "capture/target.h"
#include "capture/vdso_clock.h"

#include <sys/prctl.h>

enum {
    /* A timer signal stands for at most so many times the ticks that found the thread running. */
    MAX_WEIGHT_FACTOR = 3,
    /* After so long in user mode without a perf signal, the timer takes over again. */
    PERF_SILENT_PERIODS = 3,
    MAX_DEFERRED_STRIDES = 16,
    YOUNG_TICKS = 4,
    NAME_REFRESH_TICKS = 8,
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

static struct lapse measure_lapse(struct sb_target *target, const siginfo_t *info)
{
    int64_t tick_ns = (int64_t)target->capture->tick_ns;
    struct lapse lapse = {
        .exact_ns = (1 + (int64_t)SB_MAX(info->si_overrun, 0)) * (int64_t)target->timer_interval_ns,
        .user_ns = take_growth_ns(&target->user_ns,
                                  sb_vdso_clock_ns(sb_thread_clock(0, SB_CPU_TIME_USER_TICKS))),
    };

    /* Mostly, user time explains it all and the second reading can be saved. */
    if (lapse.user_ns < tick_ns * 3 / 4 || lapse.user_ns + tick_ns < lapse.exact_ns)
        lapse.system_ns = take_growth_ns(&target->system_ns,
                                         sb_vdso_clock_ns(sb_thread_clock(0, SB_CPU_TIME_TICKS)) -
                                             target->user_ns);
    target->timer_clock_ns += (uint64_t)lapse.exact_ns;
    return lapse;
}

/* A signal is late after a long system call, and then rightly stands for all of it. But if many
 * ticks found the thread in user mode, the signal was blocked, and that time was spent elsewhere.
 */
static void leave_out_blocked_time(struct sb_target *target, struct lapse *lapse)
{
    int64_t blocked_ns = SB_MIN(lapse->user_ns, lapse->exact_ns);

    blocked_ns = SB_MIN(blocked_ns, uncharged_ns(target)) - stride_ns(target);
    if (lapse->user_ns <= MAX_WEIGHT_FACTOR * stride_ns(target) || blocked_ns <= 0)
        return;
    target->charged_ns += (uint64_t)blocked_ns;
    lapse->exact_ns -= blocked_ns;
    lapse->user_ns -= blocked_ns;
}

/* A thread that runs in bursts, or shares its CPU, can escape the tick for long, and may be doing
 * something else by the time that one finds it. So a long lapse is deferred to the next sample.
 * That takes it if the bursts go on, which shows in a lapse that is no whole number of ticks. */
static int64_t weigh_tick(struct sb_target *target, const struct lapse *lapse)
{
    int64_t counted_ns = SB_MAX(lapse->user_ns + lapse->system_ns, stride_ns(target));
    int64_t own_ns = SB_MIN(lapse->exact_ns, MAX_WEIGHT_FACTOR * counted_ns);
    bool in_bursts = __builtin_labs(lapse->exact_ns - counted_ns) > stride_ns(target) / 16;
    int64_t taken_ns =
        in_bursts ? SB_MIN(target->deferred_ns, MAX_DEFERRED_STRIDES * stride_ns(target)) : 0;

    target->deferred_ns = in_bursts ? target->deferred_ns - taken_ns : target->deferred_ns * 3 / 4;
    target->deferred_ns += lapse->exact_ns - own_ns;
    return own_ns + taken_ns;
}

/* The charge runs ahead of the thread after a first sample, and when a hypervisor steals time. */
static void skip_perf_samples_ahead(struct sb_target *target, uint64_t used_ns)
{
    int64_t ahead_ns = (int64_t)(target->charged_ns - used_ns);

    target->perf_samples_to_skip =
        ahead_ns > 0 ? (uint32_t)((uint64_t)ahead_ns / target->capture->period_ns) : 0;
}

/* Beside the perf clock, a tick counts only if it found the thread in the kernel. It then stands
 * for the time that the perf clock did not see. */
static int64_t weigh_tick_beside_perf(struct sb_target *target, const struct lapse *lapse)
{
    const struct sb_capture *capture = target->capture;
    int64_t unseen_ns = SB_MAX(uncharged_ns(target), 0);

    skip_perf_samples_ahead(target, target->timer_clock_ns);
    if (lapse->system_ns >= (int64_t)capture->tick_ns / 2)
        return SB_MIN(unseen_ns, MAX_WEIGHT_FACTOR * lapse->system_ns);
    uint64_t silence_ns = ++target->ticks_since_perf * capture->tick_ns;
    if (silence_ns <= PERF_SILENT_PERIODS * SB_MAX(capture->period_ns, capture->tick_ns))
        return 0;
    target->on_perf_clock = false;
    target->deferred_ns = unseen_ns - SB_MIN(unseen_ns, (int64_t)silence_ns);
    return unseen_ns - target->deferred_ns;
}

/* Most short threads end before any tick finds them, and those that are found must stand for the
 * rest. So a thread's first few samples weigh at least a stride, however little it has run. That is
 * about right on average. What each ending thread was over- or undercharged is carried to later
 * first samples, which makes the total right as well. */
static int64_t take_carried_ns(const struct sb_target *target)
{
    _Atomic int64_t *carried_ns = &sb_ring_settings(&target->capture->ring)->carried_ns;
    int64_t share_ns = atomic_load_explicit(carried_ns, memory_order_relaxed) / 2;

    share_ns = SB_MAX(share_ns, -stride_ns(target) / 2);
    share_ns = SB_MIN(share_ns, (MAX_WEIGHT_FACTOR - 1) * stride_ns(target));
    atomic_fetch_sub_explicit(carried_ns, share_ns, memory_order_relaxed);
    return share_ns;
}

uint64_t sb_target_settle(struct sb_target *target)
{
    struct sb_ring_settings *shared = sb_ring_settings(&target->capture->ring);
    uint64_t used_ns = sb_vdso_clock_ns(CLOCK_THREAD_CPUTIME_ID) - target->start_cpu_ns;
    int64_t rest_ns = take_growth_ns(&target->charged_ns, used_ns);

    /* More than this was missed for some other reason. */
    if (__builtin_labs(rest_ns) < MAX_WEIGHT_FACTOR * stride_ns(target) && !shared->paused)
        atomic_fetch_add_explicit(&shared->carried_ns, rest_ns, memory_order_relaxed);
    return target->start_cpu_ns + used_ns;
}

uint64_t sb_target_weigh_timer(struct sb_target *target, const siginfo_t *info)
{
    struct lapse lapse = measure_lapse(target, info);
    uint64_t tick = target->tick_count++;

    if (tick < NAME_REFRESH_TICKS || tick % NAME_REFRESH_TICKS == 0)
        SB_SYSCALL(SYS_prctl, PR_GET_NAME, target->name);
    leave_out_blocked_time(target, &lapse);
    bool is_young = tick < YOUNG_TICKS && !target->on_perf_clock;
    int64_t weight_ns =
        target->on_perf_clock ? weigh_tick_beside_perf(target, &lapse) : weigh_tick(target, &lapse);

    if (is_young)
        weight_ns = SB_MAX(weight_ns, stride_ns(target));
    target->charged_ns += (uint64_t)weight_ns;
    return (uint64_t)(tick == 0 ? weight_ns + take_carried_ns(target) : weight_ns);
}

uint64_t sb_target_weigh_perf(struct sb_target *target)
{
    uint64_t weight_ns = sb_detuned_period_ns(target->capture->period_ns);

    target->ticks_since_perf = 0;
    /* Signals that were queued while blocked come in a burst, and say nothing of that time. */
    if (target->perf_signal != SB_PERF_BY_TRAP) {
        uint64_t now_ns = sb_vdso_clock_ns(CLOCK_MONOTONIC);

        if ((uint64_t)take_growth_ns(&target->perf_signal_ns, now_ns) < weight_ns / 4)
            return 0;
    }
    if (!target->on_perf_clock) {
        uint64_t used_ns = sb_vdso_clock_ns(CLOCK_THREAD_CPUTIME_ID) - target->start_cpu_ns;

        target->on_perf_clock = true;
        skip_perf_samples_ahead(target, used_ns - weight_ns);
    }
    if (target->perf_samples_to_skip > 0) {
        target->perf_samples_to_skip--;
        return 0;
    }
    target->charged_ns += weight_ns;
    return weight_ns;
}
