/* usage: allocations THREADS PAIRS LIVE_MIB
 *
 * Each thread replaces random blocks of 16 to 271 bytes, 12 frames deep. Prints the nanoseconds for
 * a malloc() and a free(): of the quickest batch, and over all. The live heap is never touched, so
 * it takes little memory. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { SLOTS = 1024, DEPTH = 12, BATCHES = 20, LIVE_BLOCK_BYTES = 96 << 10, MAX_THREADS = 1024 };

struct worker {
    pthread_t thread;
    long pairs;
    double least_ns, mean_ns;
};

static double now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

__attribute__((noinline)) static void churn(struct worker *worker, int depth)
{
    static __thread void *volatile slots[SLOTS];
    uint64_t random = 1;

    if (depth > 0) {
        churn(worker, depth - 1);
        __asm__ volatile("");
        return;
    }
    for (int batch = 0; batch < BATCHES; batch++) {
        double start_ns = now_ns();

        for (long i = 0; i < worker->pairs / BATCHES; i++) {
            random = random * 6364136223846793005U + 1;
            free(slots[(random >> 40) % SLOTS]);
            slots[(random >> 40) % SLOTS] = malloc(16 + (random >> 56));
        }
        double pair_ns = (now_ns() - start_ns) * BATCHES / (double)worker->pairs;

        worker->mean_ns += pair_ns / BATCHES;
        if (batch == 0 || pair_ns < worker->least_ns)
            worker->least_ns = pair_ns;
    }
}

static void *work(void *worker)
{
    churn(worker, DEPTH);
    return NULL;
}

int main(int count, char **words)
{
    static struct worker workers[MAX_THREADS];
    int threads = count == 4 ? atoi(words[1]) : 0;
    double least_ns = 0, mean_ns = 0;

    if (threads < 1 || threads > MAX_THREADS)
        return 2;
    for (long bytes = atol(words[3]) << 20; bytes > 0; bytes -= LIVE_BLOCK_BYTES) {
        static void *volatile block;

        if (!(block = malloc(LIVE_BLOCK_BYTES)))
            return 1;
    }
    for (int i = 0; i < threads; i++) {
        workers[i].pairs = atol(words[2]);
        if (i > 0 && pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0)
            return 1;
    }
    work(&workers[0]);
    for (int i = 0; i < threads; i++) {
        if (i > 0)
            pthread_join(workers[i].thread, NULL);
        least_ns += workers[i].least_ns / threads;
        mean_ns += workers[i].mean_ns / threads;
    }
    printf("pair %f %f\n", least_ns, mean_ns);
}
