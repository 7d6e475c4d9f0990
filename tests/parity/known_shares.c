/* Repeats three kinds of work in known shares, and prints its claims as a host does:
 * known_shares TOTAL_MS PERIOD_US PHASE_US FIRST_US SECOND_US SYSTEM_US DEPTH ROUNDS_PER_THREAD
 * SLEEPS
 *
 * Each round starts at a fixed phase of its period on the monotonic clock, which the tick follows
 * too. With no rounds per thread, the main thread does them all. Unless it sleeps until the next
 * round, it polls the clock. With $GATE, it waits for SIGUSR1 first. */
#include "../hosts/programs/host.h"

#include <fcntl.h>

enum {
    TOTAL_MS = 1,
    PERIOD_US,
    PHASE_US,
    FIRST_US,
    SECOND_US,
    SYSTEM_US,
    DEPTH,
    ROUNDS,
    SLEEPS,
    WORDS
};
enum { KINDS = 4, MAX_ROUNDS = 100000 };

static long given[WORDS], round_count;
static double pieces_ms[MAX_ROUNDS][KINDS], used_ms;
static int zeros;

static void compute(void)
{
    spin(3000);
}

static void read_zeros(void)
{
    static char buffer[1 << 18];

    CHECK(read(zeros, buffer, sizeof buffer) > 0);
}

INLINED double work_for(long us, void (*step)(void))
{
    return us ? repeat_for((double)us / 1e3, step) : 0;
}

FRAME static double first(void)
{
    return work_for(given[FIRST_US], compute);
}

FRAME static double second(void)
{
    return work_for(given[SECOND_US], compute);
}

FRAME static double in_kernel(void)
{
    return work_for(given[SYSTEM_US], read_zeros);
}

FRAME static double descend(long depth)
{
    return depth ? descend(depth - 1) : second();
}

FRAME static double await_round(void)
{
    long now_us = (long)(clock_ms(CLOCK_MONOTONIC) * 1e3) - given[PHASE_US];
    long start_us = (now_us / given[PERIOD_US] + 1) * given[PERIOD_US] + given[PHASE_US];
    const struct timespec start = { start_us / 1000000, start_us % 1000000 * 1000 };
    double start_ms = thread_cpu_ms();

    if (given[SLEEPS])
        CHECK(clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &start, NULL) == 0);
    while (clock_ms(CLOCK_MONOTONIC) * 1e3 < (double)start_us)
        spin(3000);
    return thread_cpu_ms() - start_ms;
}

static void await_gate(void)
{
    sigset_t go;

    sigemptyset(&go);
    sigaddset(&go, SIGUSR1);
    CHECK(sigprocmask(SIG_BLOCK, &go, NULL) == 0);
    SAY("ready\n");
    CHECK(sigwaitinfo(&go, NULL) == SIGUSR1);
}

static bool is_done(void)
{
    return used_ms >= (double)given[TOTAL_MS] || round_count == MAX_ROUNDS;
}

FRAME static void *rounds(void *unused)
{
    for (long i = 0; !is_done() && (!given[ROUNDS] || i < given[ROUNDS]); i++) {
        double *piece_ms = pieces_ms[round_count++];

        used_ms += piece_ms[3] = await_round();
        used_ms += piece_ms[0] = first();
        used_ms += piece_ms[1] = descend(given[DEPTH]);
        used_ms += piece_ms[2] = in_kernel();
    }
    return unused;
}

int main(int argc, char **argv)
{
    static const char *const stacks[KINDS] = { "rounds;first", "rounds;descend;second",
                                               "rounds;in_kernel", "rounds;await_round" };

    CHECK(argc == WORDS && (zeros = open("/dev/zero", O_RDONLY)) >= 0);
    for (int i = 1; i < WORDS; i++)
        given[i] = atol(argv[i]);
    if (getenv("GATE"))
        await_gate();
    while (!is_done())
        given[ROUNDS] ? run_threads(1, rounds) : (void)rounds(NULL);
    for (long i = 0; i < round_count; i++)
        for (int kind = 0; kind < KINDS; kind++)
            printf("spent %s %.3f\n", stacks[kind], pieces_ms[i][kind]);
    fflush(stdout);
    return finish();
}
