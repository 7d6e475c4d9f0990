/* Prints how many microseconds it takes to start and reap one of: births thread | fork | exec */
#include "burn.h"

#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *do_nothing(void *unused)
{
    return unused;
}

static void reap(pid_t child)
{
    int status;

    if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
        exit(1);
}

static void thread_birth(void)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, do_nothing, NULL) != 0 || pthread_join(thread, NULL) != 0)
        exit(1);
}

static void fork_birth(void)
{
    pid_t child = fork();

    if (child == 0)
        _exit(0);
    reap(child);
}

static void exec_birth(void)
{
    char *arguments[] = { "/bin/true", NULL };
    pid_t child = -1;

    posix_spawn(&child, arguments[0], NULL, NULL, arguments, environ);
    reap(child);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    void (*birth)(void) = !strcmp(argv[1], "thread") ? thread_birth
                          : !strcmp(argv[1], "fork") ? fork_birth
                                                     : exec_birth;
    double start_ms = clock_ms(CLOCK_MONOTONIC), elapsed_ms;
    int count = 0;

    do {
        birth();
        count++;
        elapsed_ms = clock_ms(CLOCK_MONOTONIC) - start_ms;
    } while (elapsed_ms < 400);
    printf("%f\n", elapsed_ms * 1e3 / count);
    return 0;
}
