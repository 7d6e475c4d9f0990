/* The least that sampling by signal can cost: a handler that only counts, on the perf sigtrap
 * clock. Preload it with FLOOR_HZ set. With FLOOR_COPY_BYTES, the handler also copies that much
 * of the stack into a ring. */
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { RING_SLOTS = 4, EXIT_NO_PERF = 77 };

static volatile size_t samples;
static size_t copy_bytes;
static char *ring;

static void count(int number)
{
    (void)number;
    samples++;
}

static void copy_and_count(int number)
{
    const char *frame = __builtin_frame_address(0);

    /* The environment is at the top of the stack, which is shallow while the program starts. */
    if ((size_t)((char *)environ - frame) > copy_bytes)
        memcpy(ring + samples % RING_SLOTS * copy_bytes, frame, copy_bytes);
    count(number);
}

static size_t setting(const char *name, size_t fallback)
{
    const char *text = getenv(name);

    return text ? strtoul(text, NULL, 10) : fallback;
}

__attribute__((constructor)) static void start(void)
{
    struct perf_event_attr clock = {
        .size = sizeof clock,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = 1000000000 / setting("FLOOR_HZ", 1000),
        .exclude_kernel = geteuid() != 0,
        .remove_on_exec = 1,
        .sigtrap = 1,
    };

    copy_bytes = setting("FLOOR_COPY_BYTES", 0);
    ring = malloc(RING_SLOTS * copy_bytes + 1);
    signal(SIGTRAP, copy_bytes ? copy_and_count : count);
    if (!ring || syscall(SYS_perf_event_open, &clock, 0, -1, -1, 0) < 0) {
        perror("perf_event_open");
        _exit(EXIT_NO_PERF);
    }
}

__attribute__((destructor)) static void finish(void)
{
    fprintf(stderr, "%zu samples\n", samples);
}
