/* Keeps many threads alive, then needs a timer and a file of its own: many_threads COUNT [LIMIT]
 * LIMIT caps the descriptors and the queued signals, which timers count against. */
#include "host.h"

#include <fcntl.h>

static pthread_barrier_t all_started, all_done;

FRAME static void *worker(void *unused)
{
    spent("worker;hot", hot(sized(2, 50) / 10.0));
    pthread_barrier_wait(&all_started);
    pthread_barrier_wait(&all_done);
    return unused;
}

int main(int argc, char **argv)
{
    int count = atoi(argv[1]);
    pthread_t threads[count];
    timer_t timer;

    if (argc > 2) {
        struct rlimit limit = { atoi(argv[2]), atoi(argv[2]) };

        CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0 && setrlimit(RLIMIT_SIGPENDING, &limit) == 0);
        out_of_reach("worker;hot", "[no clock signal]");
    }
    pthread_barrier_init(&all_started, NULL, count + 1);
    pthread_barrier_init(&all_done, NULL, count + 1);
    for (int i = 0; i < count; i++)
        threads[i] = start_thread(worker, NULL);
    pthread_barrier_wait(&all_started);
    spent("main;hot", hot(150));
    CHECK(timer_create(CLOCK_MONOTONIC, NULL, &timer) == 0);
    CHECK(open("/dev/null", O_RDONLY) >= 0);
    pthread_barrier_wait(&all_done);
    for (int i = 0; i < count; i++)
        join(threads[i]);
    return finish();
}
