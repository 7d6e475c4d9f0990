/* Usage: workload [MS]. It burns CPU time, sleeps, leaks, and makes a thread wait for a lock. */
#include "burn.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void *volatile leaked;

FRAME static void heavy(double ms)
{
    burn_ms(ms);
}

FRAME static void nap(void)
{
    const double end_ms = clock_ms(CLOCK_MONOTONIC) + 300;

    while (clock_ms(CLOCK_MONOTONIC) < end_ms)
        usleep(100000);
}

FRAME static void leak(void)
{
    for (int i = 0; i < 64; i++)
        leaked = malloc(1 << 20);
}

FRAME static void *waiter(void *unused)
{
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    pthread_mutex_lock(&mutex);
    if (pthread_create(&thread, NULL, waiter, NULL) != 0)
        return 1;
    heavy(argc > 1 ? strtod(argv[1], NULL) : 400);
    nap();
    leak();
    pthread_mutex_unlock(&mutex);
    return pthread_join(thread, NULL);
}
