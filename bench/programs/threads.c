/* Shares CPU time out among threads that are all alive at once: threads COUNT SECONDS
 * Prints its own CPU time and peak memory. */
#include "burn.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static pthread_barrier_t barrier;
static double share_ms;

FRAME static void descend(int depth)
{
    volatile char locals[100];

    locals[0] = 0;
    if (depth > locals[0])
        descend(depth - 1);
    else
        burn_ms(share_ms);
}

static void *work(void *unused)
{
    pthread_barrier_wait(&barrier);
    descend(30);
    pthread_barrier_wait(&barrier);
    return unused;
}

/* getrusage would include the memory of the process that forked this one. */
static long peak_kib(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    char line[256];
    long kib = 0;

    if (!status)
        exit(1);
    while (fgets(line, sizeof line, status) && sscanf(line, "VmHWM: %ld", &kib) != 1)
        continue;
    fclose(status);
    return kib;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    int count = atoi(argv[1]);
    pthread_t threads[count];

    share_ms = strtod(argv[2], NULL) * 1e3 / count;
    pthread_barrier_init(&barrier, NULL, count);
    for (int i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, work, NULL) != 0)
            return 1;
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    printf("{\"cpu_s\": %f, \"peak_kib\": %ld}\n", clock_ms(CLOCK_PROCESS_CPUTIME_ID) / 1e3,
           peak_kib());
    return 0;
}
