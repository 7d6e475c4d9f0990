/* usage: locking PAIRS
 *
 * Takes and releases a mutex that nobody else wants, in a process that has a second thread. Prints
 * the nanoseconds for a pair, in the quickest batch. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { BATCHES = 200 };

static double now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

int main(int count, char **words)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    long pairs = count == 2 ? atol(words[1]) / BATCHES : 0;
    double least_ns = 0;

    if (pairs < 1 || pthread_create(&(pthread_t){ 0 }, NULL, idle, NULL) != 0)
        return 2;
    for (int batch = 0; batch < BATCHES; batch++) {
        double start_ns = now_ns();

        for (long i = 0; i < pairs; i++) {
            pthread_mutex_lock(&mutex);
            pthread_mutex_unlock(&mutex);
        }
        double pair_ns = (now_ns() - start_ns) / (double)pairs;

        if (batch == 0 || pair_ns < least_ns)
            least_ns = pair_ns;
    }
    printf("%f\n", least_ns);
}
