/* Harm that comes from being traced at all, and not from the stop itself. */
#include "scenario.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TIMEOUT_MS = 100, BLOCK_BYTES = 1 << 20 };

static atomic_int interrupted, early, timeouts, short_writes;
static atomic_bool is_over;

/* A long timed wait is fully protected only once a signal has been seen, so the first waits keep
 * the signals out. */
static void *wait_with_timeout(void *unused)
{
    int poller = epoll_create1(0);
    struct epoll_event event;
    sigset_t all;

    sigfillset(&all);
    for (int round = 0; !is_over; round++) {
        double start_ms = now_ms();
        int result = epoll_pwait(poller, &event, 1, TIMEOUT_MS, round < 2 ? &all : NULL);

        interrupted += result < 0;
        timeouts += result == 0;
        early += result == 0 && now_ms() - start_ms < TIMEOUT_MS;
    }
    return unused;
}

static void *wait_for_ever(void *unused)
{
    struct epoll_event event;

    for (int poller = epoll_create1(0);; interrupted++)
        epoll_wait(poller, &event, 1, -1);
    return unused;
}

static void *write_to_full_pipe(void *unused)
{
    static char block[BLOCK_BYTES];
    int ends[2];

    if (pipe(ends) == 0)
        short_writes += write(ends[1], block, sizeof block) != sizeof block;
    return unused;
}

/* The kernel goes on waking the thread that it chose last, so each kind waits in a run of its own.
 */
static void start_bystander(void)
{
    const char *kind = arguments[1];

    start(!strcmp(kind, "timed")     ? wait_with_timeout
          : !strcmp(kind, "untimed") ? wait_for_ever
                                     : write_to_full_pipe,
          NULL);
    burn_ms(20);
}

static void report_bystander(double start_ms)
{
    is_over = true;
    report("elapsed", now_ms() - start_ms);
    report("interrupted", interrupted);
    report("early", early);
    report("timeouts", timeouts);
    report("short", short_writes);
}

/* A child sends signals that are ignored, while the first thread computes. */
FRAME static void ignored_signals(void)
{
    start_bystander();
    double start_ms = now_ms(), end_ms = start_ms + atof(arguments[0]);
    if (fork() == 0) {
        while (now_ms() < end_ms && kill(getppid(), SIGWINCH) == 0)
            usleep(50);
        _exit(0);
    }
    while (now_ms() < end_ms)
        spin(100000);
    wait(NULL);
    report_bystander(start_ms);
}

static void *bear_children(void *unused)
{
    start_bystander();
    double start_ms = now_ms();
    while (now_ms() < start_ms + atof(arguments[0])) {
        if (fork() == 0)
            _exit(0);
        spin(500000);
        wait(NULL);
    }
    report_bystander(start_ms);
    return unused;
}

/* SIGCHLD is addressed to the thread that forked. The first thread, asleep, is kept out of it. */
FRAME static void ignored_children(void)
{
    sigset_t children;

    /* Nothing can show that a process has children before it has had one. */
    if (fork() == 0)
        _exit(0);
    wait(NULL);
    pthread_t parent = start(bear_children, NULL);
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);
    pthread_join(parent, NULL);
}

static atomic_int handled, waits_ended;

static void count_signal(int number)
{
    (void)number;
    handled++;
}

static void *wait_for_signals(void *unused)
{
    struct epoll_event event;
    sigset_t none;

    sigemptyset(&none);
    for (int poller = epoll_create1(0);; waits_ended = handled)
        epoll_pwait(poller, &event, 1, -1, &none);
    return unused;
}

FRAME static void handled_signals(void)
{
    sigset_t one;
    int sent = 0;

    sigemptyset(&one);
    sigaddset(&one, SIGUSR2);
    sigprocmask(SIG_BLOCK, &one, NULL);
    signal(SIGUSR2, count_signal);
    pthread_t waiter = start(wait_for_signals, NULL);
    for (double end_ms = now_ms() + atof(arguments[0]); now_ms() < end_ms;) {
        spin(sent % 64 * 20000);
        pthread_kill(waiter, SIGUSR2);
        for (sent++; waits_ended < sent;)
            sched_yield();
    }
    report("sent", sent);
    report("handled", handled);
}

static void *wait_then_exec(void *rounds_left)
{
    struct epoll_event event;

    epoll_wait(epoll_create1(0), &event, 1, 15);
    execl("/proc/self/exe", "bystanders", "exec_after_wait", rounds_left, NULL);
    abort();
}

/* The thread that calls exec is still traced for its wait, and takes over the first one's id. */
FRAME static void exec_after_wait(void)
{
    char rounds_left[16];

    if (atoi(arguments[0]) == 0) {
        burn_ms(30);
        return;
    }
    snprintf(rounds_left, sizeof rounds_left, "%d", atoi(arguments[0]) - 1);
    start(wait_then_exec, rounds_left);
    for (;;)
        spin(100000);
}

/* Many arguments make an exec long enough for a stop to arrive in it. */
enum { FILLERS = 20000 };

/* The second argument is a setuid copy of this program. */
FRAME static void setuid_programs(void)
{
    static char *words[FILLERS + 3] = { "first name", "check_rights" };
    int status, failures = 0;

    for (int i = 0; i < FILLERS; i++)
        words[i + 2] = "filler";
    for (int round = 0; round < atoi(arguments[0]); round++) {
        if (fork() == 0) {
            burn_ms(8);
            execve(arguments[1], words, (char *[]){ "KEPT=1", NULL });
            _exit(1);
        }
        failures += wait(&status) < 0 || status != 0;
    }
    report("failures", failures);
}

static void check_rights(void)
{
    char name[16];

    prctl(PR_GET_NAME, name);
    _exit(geteuid() == getuid() || !getenv("KEPT") || strcmp(arguments[-2], "first name") != 0 ||
          !arguments[FILLERS - 1] || arguments[FILLERS] || strcmp(name, "privileged") != 0);
}

int main(int count, char **words)
{
    const struct scenario scenarios[] = {
        SCENARIO(ignored_signals),
        SCENARIO(ignored_children),
        SCENARIO(handled_signals),
        SCENARIO(exec_after_wait),
        SCENARIO(setuid_programs),
        SCENARIO(check_rights),
        { 0 },
    };

    (void)count;
    return run_scenario(scenarios, words);
}
