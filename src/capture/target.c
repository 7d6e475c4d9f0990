#include "capture/target.h"

#include "base/array.h"
#include "base/clock.h"
#include "capture/cpu.h"
#include "capture/vdso_clock.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/resource.h>

enum {
    /* An interval so short that every tick finds the timer expired. Its overruns then measure the
     * thread's CPU time. */
    EVERY_TICK_NS = 10000,
    MAIN_STACK_MAX_BYTES = 1 << 30,
    /* Timers count against RLIMIT_SIGPENDING, most of which is left to the program. */
    TIMER_LIMIT_SHARE = 4,
    INITIAL_COPY_NS_PER_MIB = 100000,
};

/* The kernel's struct sigevent; libcs disagree on the name of its thread field. */
struct thread_event {
    union sigval value;
    int signal, notify, tid;
    int padding[11];
};

/* glibc only: the address of argc, above which there are no frames. */
extern void *__libc_stack_end __attribute__((weak)); // NOLINT(*-reserved-identifier)

static _Atomic uint64_t timer_count;

uint64_t sb_tick_ns(void)
{
    struct timespec resolution = { 0 };

    SB_SYSCALL(SYS_clock_getres, CLOCK_MONOTONIC_COARSE, &resolution);
    return SB_MIN(SB_MAX(sb_timespec_to_ns(resolution), SB_NS_PER_MS), 10 * SB_NS_PER_MS);
}

void sb_main_stack_init(struct sb_thread_stack *stack)
{
    uintptr_t top =
        &__libc_stack_end ? (uintptr_t)__libc_stack_end + 2 * sizeof(void *) : getauxval(AT_RANDOM);

    sb_thread_stack_init(stack, top, MAIN_STACK_MAX_BYTES);
}

static bool claim_timer(void)
{
    struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

    SB_SYSCALL(SYS_prlimit64, 0, RLIMIT_SIGPENDING, NULL, &limit);
    if (timer_count++ < limit.rlim_cur / TIMER_LIMIT_SHARE)
        return true;
    timer_count--;
    return false;
}

/* Every tick of a thread's life must be equally likely to be sampled, the first one too. */
static uint64_t first_expiry_ns(const struct sb_target *target)
{
    const struct sb_capture *capture = target->capture;
    uint64_t noise = (target->start_cpu_ns + target->tid) * UINT64_C(0x9e3779b97f4a7c15);
    uint64_t phase_ns = (noise >> 16) % sb_capture_stride_ns(capture);

    return phase_ns - phase_ns % capture->tick_ns + 1;
}

int sb_target_start(struct sb_target *target, const struct sb_capture *capture, uint32_t tid,
                    const struct sb_thread_stack *stack, int signal, union sigval value)
{
    const clockid_t clock = sb_thread_clock(tid, SB_CPU_TIME_EXACT);
    const struct thread_event event = { value, signal, SIGEV_THREAD_ID, (int)tid, { 0 } };
    bool every_tick = sb_capture_stride_ns(capture) == capture->tick_ns;
    int timer = -1;

    *target = (struct sb_target){
        .capture = capture,
        .tid = tid,
        .timer = -1,
        .stack = *stack,
        .timer_interval_ns = every_tick ? EVERY_TICK_NS : sb_detuned_period_ns(capture->period_ns),
        .copy_ns_per_mib = INITIAL_COPY_NS_PER_MIB,
    };
    if (!claim_timer())
        return -EAGAIN;
    long result = SB_SYSCALL(SYS_timer_create, clock, &event, &timer);
    if (result != 0) {
        timer_count--;
        return (int)result;
    }
    target->timer = timer;
    uint32_t threads = (uint32_t)timer_count;
    if (threads > SB_RING_THREADS_PER_SPARE_LANE && threads > capture->ring.shared->most_threads)
        capture->ring.shared->most_threads = threads;
    target->start_cpu_ns = sb_vdso_clock_ns(clock);
    if (target->start_cpu_ns >= capture->tick_ns) {
        target->user_ns = sb_vdso_clock_ns(sb_thread_clock(tid, SB_CPU_TIME_USER_TICKS));
        target->system_ns =
            sb_vdso_clock_ns(sb_thread_clock(tid, SB_CPU_TIME_TICKS)) - target->user_ns;
    }

    const struct itimerspec schedule = { sb_timespec_from_ns(target->timer_interval_ns),
                                         sb_timespec_from_ns(first_expiry_ns(target)) };
    result = SB_SYSCALL(SYS_timer_settime, timer, 0, &schedule, NULL);
    if (result != 0)
        sb_target_stop(target);
    return (int)result;
}

void sb_target_stop(struct sb_target *target)
{
    int timer = target->timer;

    if (timer < 0)
        return;
    target->timer = -1;
    SB_SYSCALL(SYS_timer_delete, timer);
    timer_count--;
}

void sb_targets_forget(void)
{
    timer_count = 0;
}
