/* Preloaded after libstackbeat.so, it makes any program profile itself, into $SHIM_OUTPUT, at
 * $SHIM_HZ and on the clock $SHIM_MODE. */
#include <stackbeat/builder.h>

#include <glob.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static pid_t profiled_pid;
static enum stackbeat_clock clock_kind;
static unsigned frequency_hz;

static void check(int result)
{
    if (result != 0) {
        fprintf(stderr, "libstackbeat: %s\n", stackbeat_last_error());
        _exit(1);
    }
}

static bool read_line(const char *folder, const char *name, char out[64])
{
    char path[128];

    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    bool is_read = file && fgets(out, 64, file);

    if (file)
        fclose(file);
    return is_read;
}

/* A wall profile leaves the library's own thread out. */
static double library_thread_ms(void)
{
    glob_t threads;
    double total_ns = 0;

    if (clock_kind != STACKBEAT_CLOCK_WALL || glob("/proc/self/task/*", 0, NULL, &threads) != 0)
        return 0;
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        char line[64];

        if (read_line(threads.gl_pathv[i], "comm", line) && strcmp(line, "stackbeat\n") == 0 &&
            read_line(threads.gl_pathv[i], "schedstat", line))
            total_ns += strtod(line, NULL);
    }
    globfree(&threads);
    return total_ns / 1e6;
}

/* Says how much CPU time the profile's threads have used. */
static void mark(const char *word)
{
    struct timespec used;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    dprintf(STDOUT_FILENO, "%s %.3f\n", word,
            (double)used.tv_sec * 1e3 + (double)used.tv_nsec / 1e6 - library_thread_ms());
}

__attribute__((constructor)) static void start(void)
{
    const char *output = getenv("SHIM_OUTPUT"), *hz = getenv("SHIM_HZ"),
               *mode = getenv("SHIM_MODE");

    if (!output || !hz || !mode)
        return;
    clock_kind = strcmp(mode, "wall") ? STACKBEAT_CLOCK_CPU : STACKBEAT_CLOCK_WALL;
    frequency_hz = (unsigned)strtoul(hz, NULL, 10);
    check(stackbeat_start_with(output, clock_kind, frequency_hz));
    mark("started");
    unsetenv("SHIM_OUTPUT");
    profiled_pid = getpid();
}

__attribute__((destructor)) static void stop(void)
{
    if (!profiled_pid || getpid() != profiled_pid)
        return;
    mark("stopped");
    check(stackbeat_stop());
    profiled_pid = 0;
}

/* Writes the profile now, and starts another, so that what the host does next meets a running one.
 */
void shim_save_profile(void)
{
    if (getpid() != profiled_pid)
        return;
    stop();
    check(stackbeat_start_with("/dev/null", clock_kind, frequency_hz));
}
