#include "base/worker.h"

#include "base/clock.h"
#include "base/error.h"

#include <string.h>
#include <sys/prctl.h>

sigset_t sb_block_all_signals(void)
{
    sigset_t all, previous;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    return previous;
}

/* NOLINTNEXTLINE(*-reserved-identifier) */
extern void __msan_scoped_disable_interceptor_checks(void) __attribute__((weak));

void sb_worker_introduce(const char *name)
{
    prctl(PR_SET_NAME, name);
    /* MemorySanitizer does not see our code write, and would report what we then pass to libc. */
    if (__msan_scoped_disable_interceptor_checks)
        __msan_scoped_disable_interceptor_checks();
}

int sb_worker_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t previous = sb_block_all_signals();
    int error = pthread_create(thread, NULL, run, argument);

    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return error ? sb_fail(error, "cannot start a thread: %s", strerror(error)) : 0;
}

void sb_condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;

    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool sb_condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex,
                             uint64_t deadline_ns)
{
    const struct timespec deadline = sb_timespec_from_ns(deadline_ns);

    return pthread_cond_timedwait(condition, mutex, &deadline) == 0;
}
