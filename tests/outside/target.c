/* The program that most tests look at from outside. */
#include "scenario.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

FRAME static void heavy(void)
{
    burn_ms(240);
}

FRAME static void light(void)
{
    burn_ms(80);
}

FRAME static void *later_thread(void *unused)
{
    prctl(PR_SET_NAME, "latecomer");
    burn_ms(160);
    return unused;
}

FRAME static void split(void)
{
    heavy();
    pthread_t thread = start(later_thread, NULL);
    light();
    pthread_join(thread, NULL);
}

FRAME static void in_kernel(void)
{
    static char buffer[1 << 20];
    int zeros = open("/dev/zero", O_RDONLY);

    for (double end = thread_cpu_ms() + 200; thread_cpu_ms() < end;)
        if (read(zeros, buffer, sizeof buffer) != sizeof buffer)
            abort();
}

FRAME static void system_time(void)
{
    in_kernel();
    heavy();
}

FRAME static void under_large_frame(void)
{
    char frame[200 << 10];

    memset(frame, 1, sizeof frame);
    __asm__ volatile("" : : "r"(frame) : "memory");
    heavy();
    usleep(200000);
}

FRAME static void forever(void)
{
    for (;;)
        light();
}

FRAME static void exec_at_once(void)
{
    execv(arguments[0], arguments);
    abort();
}

FRAME static void fork_then_exec(void)
{
    if (fork() == 0) {
        heavy();
        _exit(0);
    }
    wait(NULL);
    light();
    exec_at_once();
}

FRAME static void *lone_thread(void *unused)
{
    forever();
    return unused;
}

FRAME static void without_main_thread(void)
{
    start(lone_thread, NULL);
    pthread_exit(NULL);
}

static void *exec_again(void *rounds_left)
{
    burn_ms(6);
    execl("/proc/self/exe", "target", "exec_among_threads", rounds_left, NULL);
    abort();
}

/* An exec waits until the other threads are gone, and a held one is not gone until it is reaped. */
FRAME static void exec_among_threads(void)
{
    char rounds_left[16];

    if (atoi(arguments[0]) == 0)
        return;
    snprintf(rounds_left, sizeof rounds_left, "%d", atoi(arguments[0]) - 1);
    for (int i = 0; i < 3; i++)
        start(lone_thread, NULL);
    pthread_join(start(exec_again, rounds_left), NULL);
}

static atomic_int signals_handled;

static void count_signal(int number)
{
    (void)number;
    signals_handled++;
}

/* Calls that a ptrace stop ends with EINTR, and some that restart by themselves. */
FRAME static void brief_waits(void)
{
    const struct timespec moment = { 0, 20000 };
    int poller = epoll_create1(0), ends[2], interrupted = 0;
    struct epoll_event event;
    sigset_t nothing;
    char byte;

    sigemptyset(&nothing);
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ 0, 1 }, sizeof(struct timeval));
    prctl(PR_SET_TIMERSLACK, 1);
    unsigned round = 0;
    for (double end = now_ms() + atof(arguments[0]); now_ms() < end; round++) {
        spin(2000 + round % 64 * 500);
        interrupted += sigtimedwait(&nothing, NULL, &moment) < 0 && errno == EINTR;
        interrupted += ppoll(NULL, 0, &moment, NULL) < 0;
        interrupted += nanosleep(&moment, NULL) < 0;
        interrupted += round % 16 == 0 && epoll_wait(poller, &event, 1, 1) < 0;
        interrupted += round % 256 == 0 && recv(ends[0], &byte, 1, 0) < 0 && errno == EINTR;
    }
    report("interrupted", interrupted);
}

#include "transfers.h"

FRAME static void own_signals(void)
{
    int sent = 0;

    signal(SIGRTMIN, count_signal);
    for (double end = now_ms() + 400; now_ms() < end; sent++)
        raise(SIGRTMIN);
    report("lost", sent - signals_handled);
}

/* Each of these takes a different share of the wall clock, which it reports. */
#define PHASE(name, ...)                  \
    static double name##_ms;              \
    FRAME static void name(void)          \
    {                                     \
        double start_ms = now_ms();       \
        __VA_ARGS__;                      \
        name##_ms += now_ms() - start_ms; \
    }

static int early_returns;

PHASE(sleeping, early_returns += usleep(50000) != 0)
PHASE(polling, early_returns += poll(NULL, 0, 20) != 0)
PHASE(working, burn_ms(10))

FRAME static void phases(void)
{
    for (int i = 0; i < 15; i++) {
        sleeping();
        working();
        polling();
    }
    report("sleeping", sleeping_ms);
    report("polling", polling_ms);
    report("working", working_ms);
    report("early", early_returns);
}

FRAME static void *contend(void *lifetime_ms)
{
    double start_ms = now_ms();

    burn_ms(150);
    *(double *)lifetime_ms = now_ms() - start_ms;
    return NULL;
}

/* Four threads on one CPU spend three quarters of their lives waiting for it. */
FRAME static void crowded_cpu(void)
{
    pthread_t threads[4];
    double lifetimes_ms[4], sum_ms = 0;
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    for (int i = 0; i < 4; i++)
        threads[i] = start(contend, &lifetimes_ms[i]);
    for (int i = 0; i < 4; i++) {
        pthread_join(threads[i], NULL);
        sum_ms += lifetimes_ms[i];
    }
    report("contend", sum_ms);
}

FRAME static void *nap(void *sum_ms)
{
    double start_ms = now_ms();

    usleep(4000);
    *(double *)sum_ms += now_ms() - start_ms;
    return NULL;
}

FRAME static void brief_threads(void)
{
    double sum_ms = 0;

    for (int i = 0; i < 900; i++)
        pthread_join(start(nap, &sum_ms), NULL);
    report("nap", sum_ms);
}

static pthread_barrier_t all_started;
static atomic_int wakeups;

FRAME static void *idle(void *pipe_end)
{
    struct rusage before, after;
    char byte;

    pthread_barrier_wait(&all_started);
    getrusage(RUSAGE_THREAD, &before);
    if (read(*(int *)pipe_end, &byte, 1) != 0)
        abort();
    getrusage(RUSAGE_THREAD, &after);
    wakeups += after.ru_nvcsw - before.ru_nvcsw > 4;
    return NULL;
}

FRAME static void idle_threads(void)
{
    int count = atoi(arguments[0]), ends[2];
    pthread_t threads[count];

    if (pipe(ends) != 0)
        abort();
    pthread_barrier_init(&all_started, NULL, count + 1);
    for (int i = 0; i < count; i++)
        threads[i] = start(idle, &ends[0]);
    pthread_barrier_wait(&all_started);
    double start_ms = now_ms();
    usleep(atoi(arguments[1]) * 1000);
    report("idle", (now_ms() - start_ms) * count);
    close(ends[1]);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    report("woken", wakeups);
}

int main(int count, char **words)
{
    const struct scenario scenarios[] = {
        SCENARIO(split),
        SCENARIO(system_time),
        SCENARIO(under_large_frame),
        SCENARIO(forever),
        SCENARIO(exec_at_once),
        SCENARIO(exec_among_threads),
        SCENARIO(fork_then_exec),
        SCENARIO(without_main_thread),
        SCENARIO(brief_waits),
        SCENARIO(large_transfers),
        SCENARIO(own_signals),
        SCENARIO(phases),
        SCENARIO(crowded_cpu),
        SCENARIO(brief_threads),
        SCENARIO(idle_threads),
        { 0 },
    };

    (void)count;
    return run_scenario(scenarios, words);
}
