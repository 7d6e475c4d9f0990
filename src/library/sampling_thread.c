#include "library/sampling_thread.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/worker.h"
#include "capture/host.h"
#include "library/job_queue.h"
#include "library/profilers.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

enum { MIN_STACK_BYTES = 1 << 20 };
#define CHORES_DELAY_NS (500 * SB_NS_PER_MS)

static struct state {
    enum { ABSENT, RUNNING, LEFT_UNJOINED } phase;
    pthread_t thread;
    bool is_parked;
    const struct sb_companion *companion;
    struct sb_alarm *alarms, *ringing;
} state;

int sb_count_own_threads(void)
{
    return (state.phase == RUNNING) + (state.companion != NULL);
}

void sb_sampling_thread_after_fork(void)
{
    state = (struct state){ 0 };
}

/* ---- The thread's turn ---- */

static void unlink_alarm(const struct sb_alarm *alarm)
{
    struct sb_alarm **link = &state.alarms;

    while (*link && *link != alarm)
        link = &(*link)->next;
    if (*link)
        *link = alarm->next;
}

/* Returns when the next one is due. */
static uint64_t ring_alarms(void)
{
    uint64_t next_ns = UINT64_MAX, now_ns = sb_now_ns();

    sb_lock();
    for (struct sb_alarm *alarm = state.alarms; alarm; alarm = alarm->next) {
        if (alarm->due_ns <= now_ns) {
            state.ringing = alarm;
            sb_unlock();
            uint64_t due_ns = alarm->ring(alarm->context);
            sb_lock();
            state.ringing = NULL;
            sb_announce_change();
            alarm->due_ns = due_ns ? due_ns : UINT64_MAX;
            if (!due_ns)
                unlink_alarm(alarm);
        }
        next_ns = SB_MIN(next_ns, alarm->due_ns);
    }
    sb_unlock();
    return next_ns;
}

/* Returns when the next turn is wanted. */
static uint64_t serve_profilers(void)
{
    uint64_t next_ns = UINT64_MAX;

    for (struct stackbeat_profiler *profiler = sb_profilers_running(), *next; profiler;
         profiler = next) {
        uint64_t wanted_ns = sb_collection_take_turn(&profiler->collection);

        next = profiler->next;
        if (wanted_ns == 0) {
            sb_profilers_remove(profiler);
            sb_collection_finish(&profiler->collection);
        } else {
            next_ns = SB_MIN(next_ns, wanted_ns);
        }
    }
    return next_ns;
}

/* Requires: the lock. */
static void stop_all(void)
{
    for (struct stackbeat_profiler *profiler = sb_profilers_running(); profiler;
         profiler = profiler->next)
        profiler->stop_requested = true;
    state.alarms = NULL;
    if (state.companion)
        state.companion->stop(state.companion->context);
    sb_sampling_thread_wake();
}

void sb_sampling_thread_stop_all(uint64_t deadline_ns)
{
    sb_lock();
    stop_all();
    while (state.phase == RUNNING && !sb_is_in_callback() && sb_wait_for_change(deadline_ns))
        continue;
    bool is_idle = state.phase != RUNNING;
    sb_unlock();
    if (is_idle)
        sb_sampling_thread_join_if_idle();
}

void sb_sampling_thread_set_companion(const struct sb_companion *companion)
{
    sb_lock();
    state.companion = companion;
    sb_unlock();
}

/* A process lives until its last thread ends, and that must not be one of ours. A first thread that
 * has called pthread_exit() is still counted, but its link to the executable is gone. */
static void stop_all_if_alone(void)
{
    char byte;

    sb_lock();
    if (sb_procfs_count_threads(0) == 1 + sb_count_own_threads() &&
        readlink("/proc/self/exe", &byte, 1) < 0 && errno == ENOENT)
        stop_all();
    sb_unlock();
}

static bool has_work(void)
{
    return (sb_profilers_are_unfinished() || state.alarms) && !state.is_parked;
}

static bool leave_if_idle(void)
{
    sb_lock();
    bool idle = !has_work();
    if (idle) {
        sb_profilers_set_serving(false);
        state.phase = LEFT_UNJOINED;
        sb_announce_change();
    }
    sb_unlock();
    return idle;
}

static void serve_until_idle(void)
{
    uint64_t chores_ns = sb_now_ns() + CHORES_DELAY_NS;

    for (;;) {
        uint32_t seen = sb_wakeups;
        /* Alarms go first, so that a profile begins before the one that it follows is written. */
        uint64_t alarm_ns = ring_alarms();
        uint64_t turn_ns = serve_profilers();
        uint64_t queue_ns = sb_job_queue_tend();

        if (sb_now_ns() >= chores_ns) {
            stop_all_if_alone();
            chores_ns = sb_now_ns() + CHORES_DELAY_NS;
        }
        if (leave_if_idle())
            return;
        sb_ring_wait(
            &sb_wakeups, seen,
            SB_MIN(SB_MIN(alarm_ns, turn_ns), SB_MIN(queue_ns, sb_now_ns() + CHORES_DELAY_NS)));
    }
}

/* ---- The thread's life ---- */

static void *run(void *unused)
{
    sb_worker_introduce("stackbeat");
    sb_set_in_callback(true);
    serve_until_idle();
    return unused;
}

/* The thread inherits a mask that blocks everything, so none of the program's signals go to it. */
static int create_thread(void)
{
    pthread_attr_t attributes;
    size_t stack_bytes = 0;
    int error = pthread_attr_init(&attributes);

    if (error)
        return error;
    pthread_attr_getstacksize(&attributes, &stack_bytes);
    pthread_attr_setstacksize(&attributes, SB_MAX(stack_bytes, (size_t)MIN_STACK_BYTES));
    sb_host.own_thread_routine = run;

    sigset_t before = sb_block_all_signals();
    error = pthread_create(&state.thread, &attributes, run, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return error;
}

/* Requires: the lock. */
static int launch(void)
{
    if (state.phase == RUNNING)
        return 0;
    if (state.phase == LEFT_UNJOINED)
        pthread_detach(state.thread);
    state.phase = ABSENT;

    int error = create_thread();
    if (error)
        return sb_fail(error, "cannot start the sampling thread: %s", strerror(error));
    state.phase = RUNNING;
    return 0;
}

int sb_sampling_thread_add(struct stackbeat_profiler *profiler, uint64_t start_ns)
{
    sb_lock();
    int result = profiler->state == SB_PROFILER_CREATED
                     ? sb_collection_init(&profiler->collection, start_ns, &sb_wakeups)
                     : sb_fail(EALREADY, "a profiler starts only once; create another");
    if (result == 0 && (result = launch()) < 0)
        sb_ring_deinit(&profiler->collection.capture.ring);
    if (result == 0) {
        profiler->start_ns = start_ns;
        profiler->started_in = sb_mark_this_process();
        profiler->starter_tid = (uint32_t)gettid();
        sb_profilers_add(profiler);
        sb_sampling_thread_wake();
    }
    sb_unlock();
    return result;
}

void sb_sampling_thread_join_if_idle(void)
{
    int cancel_state;

    if (sb_is_in_callback())
        return;
    sb_lock();
    while (state.phase == RUNNING && !has_work())
        sb_wait_for_change(sb_now_ns() + SB_NS_PER_MS); /* new work does not signal */
    bool unjoined = state.phase == LEFT_UNJOINED;
    pthread_t thread = state.thread;
    if (unjoined)
        state.phase = ABSENT;
    sb_unlock();
    if (!unjoined)
        return;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_join(thread, NULL);
    pthread_setcancelstate(cancel_state, NULL);
}

bool sb_sampling_thread_park(void)
{
    if (sb_is_in_callback())
        return false;
    sb_lock();
    int own_count = sb_count_own_threads();
    const struct sb_companion *companion = state.companion;
    sb_unlock();
    if (own_count == 0 || sb_procfs_count_threads(0) > 1 + own_count)
        return false;

    if (companion)
        companion->park(companion->context);
    sb_lock();
    state.is_parked = true;
    sb_sampling_thread_wake();
    sb_unlock();
    sb_sampling_thread_join_if_idle();
    return true;
}

void sb_sampling_thread_resume(void)
{
    sb_lock();
    const struct sb_companion *companion = state.companion;
    state.is_parked = false;
    bool is_stranded = has_work() && launch() < 0;
    if (is_stranded) {
        stop_all();
        state.phase = RUNNING;
    }
    sb_unlock();
    if (is_stranded) {
        sb_set_in_callback(true);
        sb_profilers_set_serving(true);
        serve_until_idle();
        sb_set_in_callback(false);
        state.phase = ABSENT;
    }
    if (companion)
        companion->resume(companion->context);
}

int sb_alarm_add(struct sb_alarm *alarm)
{
    sb_lock();
    int result = launch();
    if (result == 0) {
        alarm->next = state.alarms;
        state.alarms = alarm;
        sb_sampling_thread_wake();
    }
    sb_unlock();
    return result;
}

void sb_alarm_remove(struct sb_alarm *alarm)
{
    sb_lock();
    while (state.ringing == alarm)
        sb_wait_for_change(UINT64_MAX);
    unlink_alarm(alarm);
    sb_sampling_thread_wake();
    sb_unlock();
}
