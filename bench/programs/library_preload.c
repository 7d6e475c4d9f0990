/* Preloaded, it profiles a program with the library at $LIBRARY_HZ, and prints how many samples it
 * took. */
#include <stackbeat/profiler.h>
#include <stdio.h>
#include <stdlib.h>

static struct stackbeat_profiler *profiler;

__attribute__((constructor)) static void start(void)
{
    const char *hz = getenv("LIBRARY_HZ");
    const struct stackbeat_pprof_options output = { .size = sizeof output, .path = "/dev/null" };
    struct stackbeat_profiler_options options = {
        .size = sizeof options,
        .thread = STACKBEAT_ALL_THREADS,
        .interval_ns = 1000000000 / strtoul(hz ? hz : "100", NULL, 10),
    };

    if (stackbeat_pprof_builder_create(&output, &options.builder) != 0 ||
        stackbeat_profiler_create(&options, &profiler) != 0 ||
        stackbeat_profiler_start(profiler) != 0)
        abort();
}

__attribute__((destructor)) static void stop(void)
{
    struct stackbeat_statistics statistics = { .size = sizeof statistics };

    if (stackbeat_profiler_stop(profiler) != 0 || stackbeat_profiler_wait(profiler) != 0 ||
        stackbeat_profiler_statistics(profiler, &statistics) != 0)
        abort();
    fprintf(stderr, "%llu samples\n", (unsigned long long)statistics.samples_taken);
    stackbeat_profiler_destroy(profiler);
}
