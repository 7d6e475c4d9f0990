/* Stops and restarts a busy thread with signals and sigsuspend, as garbage collectors do. */
#include "host.h"

#include <semaphore.h>

static sem_t acknowledged;
static volatile sig_atomic_t restarted, done;

static void on_stop(int number)
{
    sigset_t all_but_restart;

    (void)number;
    sigfillset(&all_but_restart);
    sigdelset(&all_but_restart, SIGUSR2);
    restarted = false;
    sem_post(&acknowledged);
    sigsuspend(&all_but_restart);
    CHECK(restarted);
    sem_post(&acknowledged);
}

static void on_restart(int number)
{
    (void)number;
    restarted = true;
}

FRAME static void *mutator(void *unused)
{
    spent("mutator;hot", hot(sized(250, 3000)));
    done = true;
    for (;;)
        pause();
    return unused;
}

int main(void)
{
    struct sigaction stop = { .sa_handler = on_stop };

    sigfillset(&stop.sa_mask);
    CHECK(sigaction(SIGUSR1, &stop, NULL) == 0);
    signal(SIGUSR2, on_restart);
    sem_init(&acknowledged, 0, 0);

    pthread_t thread = start_thread(mutator, NULL);

    while (!done) {
        CHECK(pthread_kill(thread, SIGUSR1) == 0 && sem_wait(&acknowledged) == 0);
        CHECK(pthread_kill(thread, SIGUSR2) == 0 && sem_wait(&acknowledged) == 0);
        usleep(500);
    }
    return finish();
}
