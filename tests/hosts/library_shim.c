/* Preloaded, it makes any program profile itself with the library, into $SHIM_OUTPUT. */
#include <stackbeat/stackbeat.h>

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static pid_t profiled_pid;

static void check(int result)
{
    if (result != 0) {
        fprintf(stderr, "libstackbeat: %s\n", stackbeat_last_error());
        _exit(1);
    }
}

__attribute__((constructor)) static void start(void)
{
    const char *output = getenv("SHIM_OUTPUT");

    if (!output)
        return;
    check(stackbeat_start(output));
    unsetenv("SHIM_OUTPUT");
    profiled_pid = getpid();
}

__attribute__((destructor)) static void stop(void)
{
    if (getpid() == profiled_pid)
        check(stackbeat_stop());
}
