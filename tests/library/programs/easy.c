/* Uses stackbeat.h in the way that its argument names. Profiles go to the starting folder. */
#include "burn.h"
#include "generated_code.h"

#include <errno.h>
#include <pthread.h>
#include <stackbeat/metadata.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) check(condition, #condition)

static void check(bool holds, const char *condition)
{
    if (!holds) {
        fprintf(stderr, "%s: %s\n", condition, stackbeat_last_error());
        _exit(1);
    }
}

FRAME static void in_parent(void)
{
    burn_ms(100);
}

FRAME static void in_child(void)
{
    burn_ms(100);
}

static void change_directory(void)
{
    CHECK(stackbeat_start("profile.pb.gz") == 0);
    CHECK(chdir("/") == 0);
    in_parent();
    CHECK(stackbeat_stop() == 0);
}

static void exit_without_stop(void)
{
    CHECK(stackbeat_start("profile.pb.gz") == 0);
    in_parent();
}

static void end_every_thread(void)
{
    exit_without_stop();
    pthread_exit(NULL);
}

static void await(pid_t child)
{
    int status;

    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void fork_children(void)
{
    CHECK(stackbeat_start("profile.pb.gz") == 0);
    in_parent();
    for (int i = 0; i < 50; i++) {
        pid_t child = fork();

        if (child == 0) {
            CHECK(stackbeat_stop() == -EINVAL);
            if (i % 10 == 0)
                CHECK(stackbeat_start("child.pb.gz") == 0);
            if (i == 40)
                in_child();
            exit(0);
        }
        await(child);
    }
    CHECK(access("profile.pb.gz", F_OK) != 0);
    CHECK(stackbeat_stop() == 0);
}

static void misuse(void)
{
    CHECK(stackbeat_stop() == -EINVAL);
    CHECK(stackbeat_start(NULL) == -EINVAL);
    CHECK(stackbeat_start("missing/profile.pb.gz") == -ENOENT);
    CHECK(strstr(stackbeat_last_error(), "missing/profile.pb.gz"));

    CHECK(mkdir("doomed", 0777) == 0 && stackbeat_start("doomed/profile.pb.gz") == 0);
    CHECK(rmdir("doomed") == 0 && stackbeat_stop() == -ENOENT);
    CHECK(strstr(stackbeat_last_error(), "doomed/profile.pb.gz"));

    CHECK(stackbeat_start("profile.pb.gz") == 0);
    CHECK(stackbeat_start("second.pb.gz") == -EALREADY);
    in_parent();
    CHECK(stackbeat_stop() == 0);
    CHECK(stackbeat_stop() == -EINVAL && access("second.pb.gz", F_OK) != 0);
}

static void label(void)
{
    const struct stackbeat_metadata *shard;

    CHECK(stackbeat_metadata_register("shard", STACKBEAT_SCOPE_PROCESS, &shard) == 0);
    CHECK(stackbeat_start("profile.pb.gz") == 0);
    CHECK(stackbeat_label_set("tenant", "blue") == 0);
    in_parent();
    CHECK(stackbeat_label_set("tenant", NULL) == 0);
    CHECK(stackbeat_metadata_set_number(shard, 2, 7) == 0);
    in_child();
    CHECK(stackbeat_stop() == 0);
}

static void run_listed_code(void)
{
    void (*call)(void *, void (*)(void)) = (void (*)(void *, void (*)(void)))generate_code();
    char path[64];

    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    CHECK(map && fprintf(map, "%lx %zx compiled\n", (uintptr_t)call, sizeof generated) > 0);
    CHECK(fclose(map) == 0 && stackbeat_start("profile.pb.gz") == 0);
    call(NULL, in_parent);
    CHECK(stackbeat_stop() == 0 && unlink(path) == 0);
}

static long status_field(const char *name)
{
    char line[256];
    long value = -1;
    FILE *status = fopen("/proc/self/status", "r");

    while (fgets(line, sizeof line, status))
        if (strncmp(line, name, strlen(name)) == 0)
            value = strtol(line + strlen(name), NULL, 10);
    fclose(status);
    return value;
}

static void cycle(void)
{
    long resident_kib = 0, size_kib = 0;
    int descriptor = dup(0);

    close(descriptor);
    for (int i = 0; i < 1100; i++) {
        CHECK(stackbeat_start("profile.pb.gz") == 0 && stackbeat_stop() == 0);
        if (i == 100) {
            resident_kib = status_field("VmRSS:");
            size_kib = status_field("VmSize:");
        }
    }
    CHECK(status_field("VmRSS:") < resident_kib + 512);
    CHECK(status_field("VmSize:") < size_kib + 2048);
    CHECK(dup(0) == descriptor);
    exit_without_stop();
}

int main(int argc, char **argv)
{
#define SCENARIO(name)                            \
    if (argc == 2 && strcmp(argv[1], #name) == 0) \
    name()
    SCENARIO(change_directory);
    SCENARIO(exit_without_stop);
    SCENARIO(end_every_thread);
    SCENARIO(fork_children);
    SCENARIO(misuse);
    SCENARIO(label);
    SCENARIO(run_listed_code);
    SCENARIO(cycle);
    return 0;
}
