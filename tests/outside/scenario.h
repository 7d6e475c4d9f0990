/* What the programs of this folder share. Each is run as: PROGRAM SCENARIO [ARG]...
 *
 * With GATE set, it prints "ready" and waits for SIGUSR1 first. It reports as "NAME VALUE" lines.
 */
#include "burn.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

static char **arguments;

static inline double now_ms(void)
{
    return clock_ms(CLOCK_MONOTONIC);
}

static inline void report(const char *name, double value)
{
    printf("%s %.1f\n", name, value);
    fflush(stdout);
}

static inline pthread_t start(void *(*function)(void *), void *argument)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, function, argument) != 0)
        abort();
    return thread;
}

static inline void wait_at_gate(void)
{
    sigset_t go;
    int number;

    sigemptyset(&go);
    sigaddset(&go, SIGUSR1);
    sigprocmask(SIG_BLOCK, &go, NULL);
    puts("ready");
    fflush(stdout);
    sigwait(&go, &number);
    unsetenv("GATE");
}

struct scenario {
    const char *name;
    void (*run)(void);
};

#define SCENARIO(function) ((struct scenario){ #function, function })

/* The list ends with a null name. Returns the exit status. */
INLINED int run_scenario(const struct scenario *scenario, char **words)
{
    arguments = words + 2;
    /* Where Yama is on, only an ancestor could look at this process otherwise. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    if (getenv("GATE"))
        wait_at_gate();
    for (; words[1] && scenario->name; scenario++) {
        if (strcmp(words[1], scenario->name) == 0) {
            scenario->run();
            report("cpu", clock_ms(CLOCK_PROCESS_CPUTIME_ID));
            return 0;
        }
    }
    return 2;
}
