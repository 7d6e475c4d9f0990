/* Measures the time that a profiler takes from a running thread: probe SECONDS [STACK_KIB]
 *
 * It reads the clock without pause at the bottom of ever-changing call chains and adds up the gaps
 * between readings. Between readings it sweeps a buffer, so that a profiler finds caches as cold
 * as in a real program. */
#include "burn.h"

#include <alloca.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    CHAIN_DEPTH = 30,
    READINGS_PER_CHAIN = 64,
    LINES_PER_READING = 8,
    LINE_BYTES = 64,
    SWEEP_BYTES = 8 << 20,
};
/* A shorter gap is the probe's own work. A longer one is another process using the core. */
static const double SHORTEST_GAP_MS = 0.002, LONGEST_GAP_MS = 1.5;

static volatile unsigned char sweep[SWEEP_BYTES];
static size_t sweep_offset;
static double last_reading_ms, gaps_ms, preempted_ms;

FRAME static void take_readings(void)
{
    for (int i = 0; i < READINGS_PER_CHAIN; i++) {
        for (int line = 0; line < LINES_PER_READING; line++) {
            sweep[sweep_offset]++;
            sweep_offset = (sweep_offset + LINE_BYTES) % SWEEP_BYTES;
        }
        double now_ms = clock_ms(CLOCK_MONOTONIC), gap_ms = now_ms - last_reading_ms;

        if (gap_ms > LONGEST_GAP_MS)
            preempted_ms += gap_ms;
        else if (gap_ms > SHORTEST_GAP_MS)
            gaps_ms += gap_ms;
        last_reading_ms = now_ms;
    }
}

/* 256 functions with frames of several sizes. Each calls a random one of them. */
// clang-format off
#define FOUR(apply, n) apply(n##0) apply(n##1) apply(n##2) apply(n##3)
#define SIXTEEN(apply, n) FOUR(apply, n##0) FOUR(apply, n##1) FOUR(apply, n##2) FOUR(apply, n##3)
#define SIXTY_FOUR(apply, n) \
    SIXTEEN(apply, n##0) SIXTEEN(apply, n##1) SIXTEEN(apply, n##2) SIXTEEN(apply, n##3)
#define EACH_LINK(apply) \
    SIXTY_FOUR(apply, 1) SIXTY_FOUR(apply, 2) SIXTY_FOUR(apply, 3) SIXTY_FOUR(apply, 4)
// clang-format on

static void (*const links[256])(int depth);

INLINED void descend(int depth)
{
    static uint32_t state = 1;

    state = state * 1664525 + 1013904223;
    if (depth == CHAIN_DEPTH)
        take_readings();
    else
        links[state >> 24](depth + 1);
}

#define DEFINE_LINK(n)                        \
    FRAME static void link_##n(int depth)     \
    {                                         \
        volatile char locals[16 + (n) % 151]; \
        locals[0] = (char)depth;              \
        descend(locals[0]);                   \
    }
#define NAME_LINK(n) link_##n,

EACH_LINK(DEFINE_LINK)
static void (*const links[256])(int depth) = { EACH_LINK(NAME_LINK) };

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("usage: probe SECONDS [STACK_KIB]\n", stderr);
        return 2;
    }
    size_t ballast_bytes = 1 + (argc > 2 ? strtoul(argv[2], NULL, 10) << 10 : 0);
    char *ballast = memset(alloca(ballast_bytes), 1, ballast_bytes);

    __asm__ volatile("" : : "r"(ballast) : "memory");
    for (size_t i = 0; i < SWEEP_BYTES; i += LINE_BYTES)
        sweep[i] = 1;

    double length_ms = strtod(argv[1], NULL) * 1e3;
    double start_cpu_ms = thread_cpu_ms(), start_ms = clock_ms(CLOCK_MONOTONIC);

    last_reading_ms = start_ms;
    while (last_reading_ms - start_ms - preempted_ms < length_ms)
        descend(0);
    printf("{\"gaps_s\": %.9f, \"cpu_s\": %.9f}\n", gaps_ms / 1e3,
           (thread_cpu_ms() - start_cpu_ms) / 1e3);
    return 0;
}
