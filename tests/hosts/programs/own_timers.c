/* Uses CPU timers of its own, and a SIGEV_THREAD timer, which rides on a signal of glibc's. */
#include "host.h"

#include <semaphore.h>
#include <sys/time.h>

static volatile sig_atomic_t profile_ticks;
static sem_t notified;

static void on_profile_tick(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    CHECK(info->si_code == SI_KERNEL);
    profile_ticks++;
}

static void notify(union sigval value)
{
    CHECK(value.sival_int == 42);
    sem_post(&notified);
}

int main(void)
{
    struct sigevent event = { .sigev_notify = SIGEV_THREAD,
                              .sigev_notify_function = notify,
                              .sigev_value.sival_int = 42 };
    struct itimerval every_20_ms = { { 0, 20000 }, { 0, 20000 } }, off = { 0 };
    timer_t timer;
    int notifications;

    sem_init(&notified, 0, 0);
    handle(SIGPROF, on_profile_tick, SA_RESTART);
    CHECK(setitimer(ITIMER_PROF, &every_20_ms, NULL) == 0);
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    for (int i = 0; i < 10; i++) {
        CHECK(timer_settime(timer, 0, &(struct itimerspec){ .it_value = { 0, 1000 } }, NULL) == 0);
        spent("main;hot", hot(30));
        while (sem_wait(&notified) != 0)
            CHECK(errno == EINTR);
    }
    CHECK(setitimer(ITIMER_PROF, &off, NULL) == 0);
    CHECK(sem_getvalue(&notified, &notifications) == 0 && notifications == 0);
    CHECK(profile_ticks >= 5 && profile_ticks <= 30);
    return finish();
}
