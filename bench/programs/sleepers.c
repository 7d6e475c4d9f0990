/* Threads that sleep, beside a first thread that sleeps or works: sleepers COUNT SECONDS [work]
 * Prints "ready" once all have started. */
#include "burn.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

static pthread_barrier_t all_started;

FRAME static void descend(int depth)
{
    if (depth > 0)
        descend(depth - 1);
    else
        pause();
}

static void *sleeper(void *unused)
{
    pthread_barrier_wait(&all_started);
    descend(20);
    return unused;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    int count = atoi(argv[1]);
    double duration_ms = atof(argv[2]) * 1000;
    pthread_t thread;

    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    pthread_barrier_init(&all_started, NULL, count + 1);
    for (int i = 0; i < count; i++)
        if (pthread_create(&thread, NULL, sleeper, NULL) != 0)
            return 1;
    pthread_barrier_wait(&all_started);
    puts("ready");
    fflush(stdout);
    if (argc > 3)
        burn_ms(duration_ms);
    else
        usleep((useconds_t)(duration_ms * 1000));
    return 0;
}
