/* Linked into a host, it makes the host profile itself with the library. */
#include <stackbeat/profiler.h>
#include <stackbeat/stackbeat.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct stackbeat_profiler *profiler;
static pid_t profiled_pid;

static bool check(int result)
{
    if (result != 0)
        fprintf(stderr, "libstackbeat: %s\n", stackbeat_last_error());
    return result == 0;
}

/* $FAST_CLOCK, "cpu" or "wall", asks for 1 kHz, at which a perf clock serves if it may. */
__attribute__((constructor)) static void start_profiling(void)
{
    const char *clock = getenv("FAST_CLOCK");
    struct stackbeat_pprof_options output = { .size = sizeof output, .path = "profile.pb.gz" };
    struct stackbeat_profiler_options options = { .size = sizeof options,
                                                  .thread = STACKBEAT_ALL_THREADS,
                                                  .interval_ns = 1000000 };

    if (!clock) {
        profiled_pid = check(stackbeat_start(output.path)) ? getpid() : 0;
    } else {
        options.clock = strcmp(clock, "wall") == 0 ? STACKBEAT_CLOCK_WALL : STACKBEAT_CLOCK_CPU;
        check(stackbeat_pprof_builder_create(&output, &options.builder));
        check(stackbeat_profiler_create(&options, &profiler));
        profiled_pid = check(stackbeat_profiler_start(profiler)) ? getpid() : 0;
    }
}

/* A host may call it early. */
__attribute__((destructor)) void stop_profiling(void)
{
    if (getpid() != profiled_pid)
        return;
    profiled_pid = 0;
    if (profiler)
        stackbeat_profiler_destroy(profiler);
    else
        check(stackbeat_stop());
}
