/* Preloaded, it makes a program profile itself with the library, as if its author had added the
 * call. Profiles and errors go to the folder $EMBED_FOLDER, never to the program's own output.
 *
 * $EMBED_IN says which processes make the call:
 *   first    only the first;
 *   programs every program that is executed;
 *   workers  the first, and the children that it forks.
 * $EMBED_CLOCK, "cpu" or "wall", asks for a profiler at 1 kHz in place of stackbeat_start(). */
#include <stackbeat/profiler.h>
#include <stackbeat/stackbeat.h>

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static char folder[PATH_MAX - 64];
static pid_t first_pid, worker_pid, profiled_pid;
static struct stackbeat_profiler *profiler;
static struct stackbeat_profiler_options options = { .size = sizeof options,
                                                     .thread = STACKBEAT_ALL_THREADS };

static bool check(int result)
{
    char path[PATH_MAX];
    FILE *errors;

    snprintf(path, sizeof path, "%s/errors", folder);
    if (result != 0 && (errors = fopen(path, "a"))) {
        fprintf(errors, "%s\n", stackbeat_last_error());
        fclose(errors);
    }
    return result == 0;
}

static bool start_profiler(const char *path)
{
    struct stackbeat_pprof_options output = { .size = sizeof output, .path = path };

    return check(stackbeat_pprof_builder_create(&output, &options.builder)) &&
           check(stackbeat_profiler_create(&options, &profiler)) &&
           check(stackbeat_profiler_start(profiler));
}

static void start(void)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%d-%llu.pb.gz", folder, getpid(),
             (unsigned long long)stackbeat_now_ns());
    if (options.interval_ns ? start_profiler(path) : check(stackbeat_start(path)))
        profiled_pid = getpid();
}

__attribute__((destructor)) static void stop(void)
{
    if (getpid() != profiled_pid)
        return;
    profiled_pid = 0;
    if (profiler)
        stackbeat_profiler_destroy(profiler);
    else
        check(stackbeat_stop());
}

static void start_in_worker(void)
{
    if (getppid() != first_pid)
        return;
    worker_pid = getpid();
    start();
}

/* Workers end here, where the library would not write their profiles by itself. */
void _exit(int status)
{
    if (worker_pid && getpid() == worker_pid)
        stop();
    for (;;)
        syscall(SYS_exit_group, status);
}

__attribute__((constructor)) static void start_in_program(void)
{
    const char *output = getenv("EMBED_FOLDER"), *scope = getenv("EMBED_IN");
    const char *clock = getenv("EMBED_CLOCK");

    if (!output || !scope)
        return;
    snprintf(folder, sizeof folder, "%s", output);
    if (clock) {
        options.clock = strcmp(clock, "wall") == 0 ? STACKBEAT_CLOCK_WALL : STACKBEAT_CLOCK_CPU;
        options.interval_ns = 1000000;
    }
    first_pid = getpid();
    start();
    /* After the start, so that the library's own fork handler runs first. */
    if (strcmp(scope, "workers") == 0)
        pthread_atfork(NULL, NULL, start_in_worker);
    if (strcmp(scope, "programs") != 0)
        unsetenv("LD_PRELOAD");
}
