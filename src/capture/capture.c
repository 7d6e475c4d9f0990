#include "capture/capture.h"

#include "base/array.h"
#include "base/clock.h"
#include "capture/cpu.h"
#include "capture/event_outlet.h"
#include "capture/handler.h"
#include "capture/host.h"
#include "capture/messages.h"
#include "capture/program_signals.h"
#include "capture/snapshot_write.h"
#include "capture/vdso_clock.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>

enum {
    /* Timers count against RLIMIT_SIGPENDING, most of which is left to the program. */
    TIMER_LIMIT_SHARE = 4,
    INITIAL_COPY_NS_PER_MIB = 100000,
    FUTEX_WAIT_HERE = 128,
    FUTEX_WAKE_HERE = 129,
};

/* The kernel's struct sigevent; libcs disagree on the name of its thread field. */
struct thread_event {
    void *value;
    int signal, notify, tid;
    int padding[11];
};

/* Threads take it before a sanitizer knows them, so it cannot be libc's. */
static _Atomic enum { UNLOCKED, LOCKED, CONTENDED } lock_state;
static struct sb_capture *captures; /* under the lock, as are changes to targets */
static _Atomic uint64_t timer_count;

static void lock(void)
{
    if (atomic_exchange(&lock_state, LOCKED) != UNLOCKED)
        while (atomic_exchange(&lock_state, CONTENDED) != UNLOCKED)
            SB_SYSCALL(SYS_futex, &lock_state, FUTEX_WAIT_HERE, CONTENDED);
}

static void unlock(void)
{
    if (atomic_exchange(&lock_state, UNLOCKED) == CONTENDED)
        SB_SYSCALL(SYS_futex, &lock_state, FUTEX_WAKE_HERE, 1);
}

/* Sleeping, unlike yielding, also lets a thread of lower priority finish. */
static void pause_briefly(void)
{
    const struct timespec pause = sb_timespec_from_ns(20 * SB_NS_PER_US);

    SB_SYSCALL(SYS_nanosleep, &pause);
}

uint64_t sb_tick_ns(void)
{
    struct timespec resolution = { 0 };

    SB_SYSCALL(SYS_clock_getres, CLOCK_MONOTONIC_COARSE, &resolution);
    return SB_MIN(SB_MAX(sb_timespec_to_ns(resolution), SB_NS_PER_MS), 10 * SB_NS_PER_MS);
}

/* Every tick of a thread's life must be equally likely to be sampled, the first one too. */
static uint64_t first_expiry_ns(const struct sb_target *target)
{
    const struct sb_capture *capture = target->capture;
    uint64_t noise = (target->start_cpu_ns + target->tid) * UINT64_C(0x9e3779b97f4a7c15);

    return 1 + (sb_capture_is_slow(capture) ? noise % sb_capture_stride_ns(capture) : 0);
}

static void stop_timer(struct sb_target *target, void *unused)
{
    int timer = atomic_exchange(&target->timer, -1);

    (void)unused;
    if (timer >= 0) {
        SB_SYSCALL(SYS_timer_delete, timer);
        timer_count--;
    }
}

static long create_timer(struct sb_target *target, clockid_t clock, int *out)
{
    const struct thread_event event = {
        target, sb_host.signal, SIGEV_THREAD_ID, (int)target->tid, { 0 }
    };

    if (sb_host.times_user_only)
        clock = sb_thread_clock(target->tid, SB_CPU_TIME_USER_TICKS);
    return SB_SYSCALL(SYS_timer_create, clock, &event, out);
}

static int start_timer(struct sb_target *target)
{
    const struct sb_capture *capture = target->capture;
    const uint32_t tid = target->tid;
    const bool is_slow = sb_capture_is_slow(capture);
    const clockid_t clock = sb_thread_clock(tid, is_slow ? SB_CPU_TIME_TICKS : SB_CPU_TIME_EXACT);
    struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };
    int timer = -1;

    SB_SYSCALL(SYS_prlimit64, 0, RLIMIT_SIGPENDING, NULL, &limit);
    long result = timer_count < limit.rlim_cur / TIMER_LIMIT_SHARE
                      ? create_timer(target, clock, &timer)
                      : -EAGAIN;
    if (result != 0)
        return (int)result;
    target->timer = timer;
    uint32_t threads = (uint32_t)++timer_count;
    if (threads > SB_RING_THREADS_PER_SPARE_LANE && threads > capture->ring.shared->most_threads)
        capture->ring.shared->most_threads = threads;
    target->start_cpu_ns = sb_vdso_clock_ns(sb_thread_clock(tid, SB_CPU_TIME_EXACT));
    if (target->start_cpu_ns >= capture->tick_ns) {
        target->user_ns = sb_vdso_clock_ns(sb_thread_clock(tid, SB_CPU_TIME_USER_TICKS));
        target->system_ns =
            sb_vdso_clock_ns(sb_thread_clock(tid, SB_CPU_TIME_TICKS)) - target->user_ns;
    }

    const struct itimerspec schedule = { sb_timespec_from_ns(is_slow ? sb_capture_stride_ns(capture)
                                                                     : SB_EVERY_TICK_NS),
                                         sb_timespec_from_ns(first_expiry_ns(target)) };
    target->state = tid;
    return (int)SB_SYSCALL(SYS_timer_settime, timer, 0, &schedule, NULL);
}

static void release(struct sb_target *target)
{
    stop_timer(target, NULL);
    for (uint32_t idle = target->tid; target->state; idle = target->tid)
        if (!atomic_compare_exchange_strong(&target->state, &idle, 0))
            pause_briefly();
}

static void release_if_of(struct sb_target *target, void *capture)
{
    if (target->state && target->capture == capture)
        release(target);
}

static struct sb_target *find_target(const struct sb_capture *capture, uint32_t tid)
{
    struct sb_target *target = sb_targets_near(tid);

    while (target && !(target->state && target->tid == tid && target->capture == capture))
        target = target->next;
    return target;
}

static int add_target(struct sb_capture *capture, uint32_t tid, uintptr_t thread_pointer,
                      struct sb_signal_stack *stack)
{
    struct sb_target *target = sb_host.is_retired ? NULL : sb_target_find_free(tid);

    if (!target)
        return -EAGAIN;
    /* Handlers may be passing through the fields before this one. */
    memset(&target->tid, 0, sizeof *target - offsetof(struct sb_target, tid));
    target->capture = capture;
    target->tid = tid;
    target->thread_pointer = thread_pointer;
    target->offered_stack = stack;
    target->copy_ns_per_mib = INITIAL_COPY_NS_PER_MIB;

    int result = start_timer(target);
    if (result != 0 || sb_host.is_retired)
        release(target);
    return result;
}

bool sb_capture_start(struct sb_capture *capture)
{
    sb_vdso_clock_init(getauxval(AT_SYSINFO_EHDR));
    lock();
    bool taken = sb_handler_install(capture);
    if (taken) {
        capture->next = captures;
        captures = capture;
    }
    unlock();
    return taken;
}

void sb_capture_stop(struct sb_capture *capture)
{
    lock();
    for (struct sb_capture **link = &captures; *link; link = &(*link)->next) {
        if (*link == capture) {
            *link = capture->next;
            break;
        }
    }
    sb_targets_visit(release_if_of, capture);
    unlock();
}

int sb_capture_add_thread(struct sb_capture *capture, uint32_t tid, struct sb_signal_stack *stack)
{
    lock();
    int result = find_target(capture, tid) ? 0 : add_target(capture, tid, 0, stack);
    unlock();
    return result;
}

void sb_capture_remove_thread(struct sb_capture *capture, uint32_t tid)
{
    lock();
    struct sb_target *target = find_target(capture, tid);
    if (target)
        release(target);
    unlock();
}

static void ask_for_birth_clock(const struct sb_capture *capture, uint32_t tid)
{
    struct sb_target *target = capture->perf_signals ? find_target(capture, tid) : NULL;
    uint32_t period_ns = target ? sb_target_choose_birth_clock(target) : 0;

    if (period_ns)
        sb_capture_request(capture, SB_REQUEST_BIRTH_CLOCK, (int)tid, period_ns);
}

void sb_captures_begin_thread(uint32_t tid, uintptr_t thread_pointer)
{
    lock();
    for (struct sb_capture *capture = captures; capture; capture = capture->next) {
        /* It may be that of an earlier thread with this id, whose end was not seen. */
        struct sb_target *earlier = capture->takes_new_threads ? find_target(capture, tid) : NULL;

        if (earlier)
            release(earlier);
        if (capture->takes_new_threads)
            capture->refused_threads += add_target(capture, tid, thread_pointer, NULL) != 0;
        ask_for_birth_clock(capture, tid);
    }
    unlock();
}

void sb_captures_end_thread(uint32_t tid)
{
    lock();
    for (struct sb_target *target = sb_targets_near(tid); target; target = target->next) {
        if (target->state && target->tid == tid) {
            release(target);
            sb_target_settle(target);
        }
    }
    unlock();
}

void sb_captures_forget(void)
{
    lock_state = UNLOCKED;
    captures = NULL;
    timer_count = 0;
    sb_targets_forget();
    sb_event_outlet_forget();
}

static void replace_timer(struct sb_target *target, void *unused)
{
    struct itimerspec schedule = { 0 };
    int timer = -1;

    if (SB_SYSCALL(SYS_timer_gettime, target->timer, &schedule) != 0)
        return;
    stop_timer(target, unused);
    if (create_timer(target, 0, &timer) != 0)
        return;
    target->timer = timer;
    timer_count++;
    schedule.it_value = schedule.it_interval;
    SB_SYSCALL(SYS_timer_settime, timer, 0, &schedule, NULL);
}

void sb_captures_time_user_only(void)
{
    if (sb_host.times_user_only || !sb_host_is_own_process())
        return;
    lock();
    if (!atomic_exchange(&sb_host.times_user_only, true))
        sb_targets_visit(replace_timer, NULL);
    for (struct sb_capture *capture = captures; capture; capture = capture->next)
        if (capture->sends_modules)
            sb_capture_send_image(capture);
    unlock();
}

bool sb_captures_use_perf(void)
{
    bool found = false;

    lock();
    for (const struct sb_capture *capture = captures; capture; capture = capture->next)
        found |= capture->perf_signals != 0;
    unlock();
    return found;
}

int sb_captures_write_event(const uint64_t registers[SB_REG_COUNT],
                            const struct sb_event_type *event, uint64_t value)
{
    uint32_t tid = sb_host.is_retired ? 0 : (uint32_t)SB_SYSCALL(SYS_gettid);
    int taken = 0;
    bool is_lost = false;

    for (struct sb_target *target = sb_targets_near(tid); tid && target; target = target->next) {
        if (!sb_target_enter(target, tid))
            continue;
        taken++;
        is_lost |= !sb_ring_settings(&target->capture->ring)->paused &&
                   !sb_target_write_event(target, registers, event, NULL, value);
        sb_target_leave(target);
    }
    return is_lost ? -ENOBUFS : taken;
}

struct perf_change {
    uint8_t to; /* an sb_perf_signal, or 0 */
    enum sb_request request;
    uint32_t tid;
};

/* One request serves all targets, as they belong to one capture. */
static void change_perf_signal(struct sb_target *target, void *context)
{
    struct perf_change *change = context;
    uint32_t tid = target->state % SB_TARGET_USER;

    if (!tid || (change->tid && change->tid != tid) || !sb_target_enter(target, tid))
        return;
    /* A thread may have been given a clock on the reserved signal without asking. */
    if (change->to ? target->perf_signal == SB_PERF_BY_TRAP : target->capture->perf_signals != 0) {
        target->perf_signal = change->to;
        if (change->request != SB_REQUEST_NONE)
            sb_capture_request(target->capture, change->request, (int)change->tid,
                               SB_OBSTACLE_NONE);
        change->request = SB_REQUEST_NONE;
    }
    sb_target_leave(target);
}

void sb_captures_give_up_trap(uint32_t tid)
{
    struct perf_change change = { SB_PERF_BY_RESERVED, SB_REQUEST_NO_TRAP, tid };

    if (tid == 0) {
        sb_handler_avoid_trap();
        if (sb_program_signal_is_held(SIGTRAP))
            sb_targets_visit(change_perf_signal, &change);
    }
    for (struct sb_target *target = sb_targets_near(tid); tid && target; target = target->next)
        change_perf_signal(target, &change);
}

void sb_captures_silence_thread(uint32_t tid)
{
    struct perf_change change = { 0, SB_REQUEST_NO_PERF, tid };
    uint64_t mask = sb_signal_mask(SIG_SETMASK, UINT64_MAX);

    for (struct sb_target *target = sb_targets_near(tid); target; target = target->next)
        if (target->perf_signal)
            change_perf_signal(target, &change);
    sb_captures_end_thread(tid);
    sb_signal_mask(SIG_SETMASK, mask);
}

static void wait_until_idle(struct sb_target *target, void *own_tid)
{
    /* A handler of the program may have interrupted this thread's own use of it. */
    while (target->state >= SB_TARGET_USER && target->tid != *(uint32_t *)own_tid)
        pause_briefly();
}

void sb_captures_wait_for_handlers(void)
{
    sb_targets_visit(wait_until_idle, &(uint32_t){ (uint32_t)SB_SYSCALL(SYS_gettid) });
    sb_event_outlet_wait_for_users();
}

void sb_captures_retire(void)
{
    struct perf_change change = { 0, SB_REQUEST_NO_PERF, 0 };
    struct sb_signal_stack *stack = sb_signal_stack_current();

    sb_host.is_retired = true;
    sb_host.has_signal_stacks = false;
    sb_targets_visit(stop_timer, NULL);
    sb_captures_wait_for_handlers();
    sb_targets_visit(change_perf_signal, &change);
    sb_program_actions_restore();
    if (stack)
        sb_signal_stack_remove(stack);
}
