/* Times the library's calls. Prints one JSON object.
 *
 *     library_calls labels THREADS | library_calls start | library_calls cycles COUNT */
#include "burn.h"

#include <pthread.h>
#include <stackbeat/metadata.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CALLS = 3000000, LIVE_ITEMS = 50, MAX_THREADS = 1024 };
enum { NUMBER, TEXT, BY_STRING, KINDS };

static const char *const values[] = { "/api/v1/orders", "/healthz", "/api/v1/customers/search",
                                      "tenant-1234" };
static pthread_barrier_t together;

static void check(int result)
{
    if (result != 0) {
        fprintf(stderr, "%s\n", stackbeat_last_error());
        exit(1);
    }
}

static void *time_labels(void *results)
{
    const struct stackbeat_metadata *filler, *label;
    double *ns = results;

    check(stackbeat_metadata_register("filler", STACKBEAT_SCOPE_THREAD, &filler));
    check(stackbeat_metadata_register("endpoint", STACKBEAT_SCOPE_THREAD, &label));
    for (int key = 1; key < LIVE_ITEMS; key++)
        check(stackbeat_metadata_set_number(filler, key, 0));
    for (int kind = 0; kind < KINDS; kind++) {
        pthread_barrier_wait(&together);
        double start_ms = thread_cpu_ms();

        for (int i = 0; i < CALLS; i++)
            check(kind == NUMBER ? stackbeat_metadata_set_number(label, STACKBEAT_NO_KEY, i)
                  : kind == TEXT
                      ? stackbeat_metadata_set_text(label, STACKBEAT_NO_KEY, values[i % 4])
                      : stackbeat_label_set("endpoint", values[i % 4]));
        ns[kind] = (thread_cpu_ms() - start_ms) * 1e6 / CALLS;
    }
    return NULL;
}

static void labels(int count)
{
    static pthread_t threads[MAX_THREADS];
    static double ns[MAX_THREADS][KINDS], mean[KINDS];

    count = count < MAX_THREADS ? count : MAX_THREADS;
    check(stackbeat_start("/dev/null"));
    pthread_barrier_init(&together, NULL, (unsigned)count);
    for (int i = 0; i < count; i++)
        check(pthread_create(&threads[i], NULL, time_labels, ns[i]));
    for (int i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        for (int kind = 0; kind < KINDS; kind++)
            mean[kind] += ns[i][kind] / count;
    }
    check(stackbeat_stop());
    printf("{\"number\": %f, \"text\": %f, \"by_string\": %f}\n", mean[NUMBER], mean[TEXT],
           mean[BY_STRING]);
}

static void start(void)
{
    double start_ms = clock_ms(CLOCK_MONOTONIC);

    check(stackbeat_start("profile.pb.gz"));
    printf("{\"start_ms\": %f}\n", clock_ms(CLOCK_MONOTONIC) - start_ms);
    check(stackbeat_stop());
}

static long resident_kib(void)
{
    char text[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");

    if (!file || !fgets(text, sizeof text, file))
        exit(1);
    fclose(file);
    return strtol(strchr(text, ' '), NULL, 10) * (getpagesize() / 1024);
}

static void cycles(int count)
{
    long early_kib = 0;

    for (int i = 0; i < count; i++) {
        check(stackbeat_start("/dev/null"));
        /* Now and then, long enough to be sampled. */
        if (i % 100 == 0)
            burn_ms(20);
        check(stackbeat_stop());
        if (i == count / 10)
            early_kib = resident_kib();
    }
    printf("{\"early_kib\": %ld, \"late_kib\": %ld}\n", early_kib, resident_kib());
}

int main(int argc, char **argv)
{
    int count = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 1;

    if (argc > 1 && strcmp(argv[1], "labels") == 0)
        labels(count);
    else if (argc > 1 && strcmp(argv[1], "cycles") == 0)
        cycles(count);
    else
        start();
    return 0;
}
