/* A service that embeds the always-on client: embedding_service SPOOL SCENARIO [STOP_FILE].
 * It prints the milliseconds of CPU time that it used while it was profiled. */
#include "burn.h"

#include <errno.h>
#include <fcntl.h>
#include <stackbeat/always_on.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) check(condition, #condition)

static struct stackbeat_always_on_options options = {
    .size = sizeof options,
    .interval_ns = 2 * 1000 * 1000,
    .window_ns = 100 * 1000 * 1000,
    .process_type = "master",
    .forked_process_type = "worker",
    .labels = (const char *[]){ "env=prod" },
    .label_count = 1,
};

static void check(bool holds, const char *condition)
{
    if (!holds) {
        fprintf(stderr, "not true: %s (%s)\n", condition, stackbeat_last_error());
        exit(1);
    }
}

FRAME static void in_master(double ms)
{
    burn_ms(ms);
}

FRAME static void in_worker(double ms)
{
    burn_ms(ms);
}

static nlink_t thread_count(void)
{
    struct stat status;

    CHECK(stat("/proc/self/task", &status) == 0);
    return status.st_nlink - 2;
}

static void fork_workers(void)
{
    int status;

    for (int i = 0; i < 2; i++) {
        if (fork() != 0)
            continue;
        /* As a daemon does. */
        closefrom(0);
        CHECK(open("/dev/null", O_RDWR) == 0);
        CHECK(!options.ignore_forks || thread_count() == 1);
        usleep(400 * 1000);
        in_worker(200);
        exit(0);
    }
    if (fork() == 0)
        _exit(execlp("true", "true", NULL));
    in_master(200);
    while (wait(&status) > 0)
        CHECK(status == 0);
}

static void misuse(const char *spool)
{
    struct stackbeat_always_on_options bad = options;

    CHECK(stackbeat_always_on_start(spool, NULL) == -EALREADY);
    CHECK(stackbeat_always_on_stop() == 0);
    CHECK(stackbeat_always_on_stop() == -EINVAL);
    CHECK(stackbeat_always_on_start(NULL, NULL) == -EINVAL);
    CHECK(stackbeat_always_on_start("/dev/null/spool", NULL) == -ENOTDIR);
    bad.duty = 2;
    CHECK(stackbeat_always_on_start(spool, &bad) == -EINVAL);
    bad = options;
    bad.labels = (const char *[]){ "no value" };
    CHECK(stackbeat_always_on_start(spool, &bad) == -EINVAL);
    CHECK(stackbeat_always_on_start(spool, NULL) == 0);
    in_master(100);
}

int main(int argc, char **argv)
{
    const char *scenario = argv[2];

    options.ignore_forks = strcmp(scenario, "ignored-forks") == 0;
    CHECK(stackbeat_always_on_start(argv[1], &options) == 0);
    CHECK(chdir("/") == 0);
    double start_ms = thread_cpu_ms();

    if (strstr(scenario, "forks"))
        fork_workers();
    else if (strcmp(scenario, "misuse") == 0)
        misuse(argv[1]);
    else if (strcmp(scenario, "busy") == 0)
        in_master(1000);
    for (; argc > 3 && access(argv[3], F_OK) != 0; usleep(45000))
        in_master(5);
    printf("cpu %f\n", thread_cpu_ms() - start_ms);
    return 0;
}
