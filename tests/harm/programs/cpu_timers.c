/* The signal of a process's CPU timer goes to the thread that is running, so no sleep fails. */
#include "scenario.h"

#include <poll.h>
#include <sys/time.h>

static int clock_kind, wake[2];
static atomic_int ticks, strays;
static pid_t worker;

static void count_tick(int number)
{
    ticks++;
    strays += gettid() != worker;
}

static bool first_thread_sleeps(void)
{
    FILE *file = fopen("/proc/self/stat", "r");
    char state;

    CHECK(file && fscanf(file, "%*d %*s %c", &state) == 1 && fclose(file) == 0);
    return state == 'S';
}

static void *work(void *unused)
{
    while (!first_thread_sleeps())
        usleep(1000);
    worker = gettid();
    CHECK(setitimer(clock_kind, &(struct itimerval){ { 0, 1000 }, { 0, 1000 } }, NULL) == 0);
    while (ticks < 10)
        hot(WORK_MS);
    CHECK(setitimer(clock_kind, &(struct itimerval){ 0 }, NULL) == 0);
    CHECK(write(wake[1], "", 1) == 1);
    return NULL;
}

static void sleep_beside_work(int kind)
{
    clock_kind = kind;
    CHECK(pipe(wake) == 0);
    pthread_t other = start_thread(work, NULL);

    CHECK(poll(&(struct pollfd){ wake[0], POLLIN, 0 }, 1, -1) == 1);
    join(other);
    CHECK(strays == 0);
}

static void profiling(void)
{
    CHECK(sigaction(SIGPROF, &(struct sigaction){ .sa_handler = count_tick }, NULL) == 0);
    sleep_beside_work(ITIMER_PROF);
}

static void user_time(void)
{
    CHECK(signal(SIGVTALRM, count_tick) == SIG_DFL);
    sleep_beside_work(ITIMER_VIRTUAL);
    CHECK(signal(SIGVTALRM, SIG_DFL) == count_tick);
}

RUN_ONE_OF(SCENARIO(profiling), SCENARIO(user_time))
