/* Relies on the signals that libc keeps for itself, and on calls that a stray signal would spoil.
 */
#include "scenario.h"

#include <poll.h>
#include <semaphore.h>

enum { TIMERS = 16, ROUNDS = 8, EXECS = 20 };

static sem_t fired;

static void on_expiry(union sigval unused)
{
    sem_post(&fired);
}

/* libc's helper thread waits for these expiries with their signal blocked. */
static void timer_callbacks(void)
{
    struct sigevent event = { .sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_expiry };
    timer_t timers[TIMERS];

    CHECK(sem_init(&fired, 0, 0) == 0);
    for (int i = 0; i < TIMERS; i++)
        CHECK(timer_create(CLOCK_MONOTONIC, &event, &timers[i]) == 0);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < TIMERS; i++)
            CHECK(timer_settime(timers[i], 0, &(struct itimerspec){ .it_value.tv_nsec = 1000000 },
                                NULL) == 0);
        hot((double)WORK_MS / ROUNDS);
        for (int i = 0; i < TIMERS; i++)
            CHECK(sem_timedwait(&fired, &(struct timespec){ time(NULL) + 10, 0 }) == 0);
    }
}

static void *work_until_cancelled(void *unused)
{
    for (;;) {
        spin(100000);
        pthread_testcancel();
    }
}

/* A change of user is broadcast to every thread by one signal, and a cancellation by the other. */
static void broadcasts(void)
{
    pthread_t thread = start_thread(work_until_cancelled, NULL);
    void *result;

    warm_up();
    CHECK(setgid(getgid()) == 0 && pthread_cancel(thread) == 0);
    CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
    CHECK(setgid(getgid()) == 0);
    hot(WORK_MS);
}

/* On a kernel that sends timer signals at any moment, one fails the sleep or outlives the exec. */
static void sleeps_and_execs(void)
{
    const char *chain = getenv("CHAIN") ?: "";
    char longer[EXECS + 2];

    for (int i = 0; i < 4; i++) {
        hot(about(0.7));
        CHECK(ppoll(NULL, 0, &(struct timespec){ 0, 100000 }, NULL) == 0);
    }
    if (snprintf(longer, sizeof longer, "%s+", chain) <= EXECS) {
        CHECK(setenv("CHAIN", longer, 1) == 0);
        CHECK(execl(program_invocation_name, program_invocation_name, __func__, NULL) == 0);
    }
}

RUN_ONE_OF(SCENARIO(timer_callbacks), SCENARIO(broadcasts), SCENARIO(sleeps_and_execs))
