#include "library/lock.h"

#include "base/clock.h"
#include "base/worker.h"
#include "capture/heap_link.h"
#include "capture/ring.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

_Atomic uint32_t sb_wakeups;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed;
static _Atomic uint64_t change_count;
static uint32_t fork_count;
static __thread bool in_callback;

void sb_lock_init(void)
{
    sb_condition_init(&changed);
}

void sb_lock_after_fork(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    sb_lock_init();
    fork_count++;
}

void sb_lock(void)
{
    pthread_mutex_lock(&lock);
}

void sb_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

bool sb_wait_for_change(uint64_t deadline_ns)
{
    struct timespec deadline = sb_timespec_from_ns(deadline_ns);
    int cancel_state;

    /* A cancelled thread would leave with the lock. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    int error = deadline_ns == UINT64_MAX ? pthread_cond_wait(&changed, &lock)
                                          : pthread_cond_timedwait(&changed, &lock, &deadline);
    pthread_setcancelstate(cancel_state, NULL);
    return error != ETIMEDOUT;
}

void sb_announce_change(void)
{
    pthread_cond_broadcast(&changed);
}

void sb_sampling_thread_wake(void)
{
    sb_ring_wake(&sb_wakeups);
}

uint64_t sb_sampling_thread_changes(void)
{
    return change_count;
}

void sb_sampling_thread_note_change(void)
{
    change_count++;
    sb_announce_change();
}

bool sb_is_in_callback(void)
{
    return in_callback;
}

bool sb_set_in_callback(bool value)
{
    bool before = in_callback;

    in_callback = value;
    sb_heap_ignore_thread(value);
    return before;
}

struct sb_process_mark sb_mark_this_process(void)
{
    return (struct sb_process_mark){ getpid(), fork_count };
}

bool sb_is_this_process(struct sb_process_mark mark)
{
    return mark.forks == fork_count && mark.pid == getpid();
}
