/* A server's start: load a plugin by relative path, leave the folder, drop rights, fork a worker.
 * With a second thread running, glibc changes the user by signalling it. */
#include "plugin.h"

#include <sys/prctl.h>

FRAME static void *background(void *unused)
{
    spent("background;hot", hot(120));
    return unused;
}

FRAME static void worker(void)
{
    child_spent("main;worker;hot", hot(80));
}

FRAME static void new_program(void)
{
    child_spent("main;new_program", burn_ms(80));
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        new_program();
        return 0;
    }
    struct plugin plugin = load_plugin("./plugin_a.so");
    pthread_t thread = start_thread(background, NULL);
    char *self = realpath(argv[0], NULL);

    CHECK(chdir("/") == 0);
    if (geteuid() == 0)
        CHECK(setgid(65534) == 0 && setuid(65534) == 0);
    CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
    spent("main;work_a", plugin.work(120));
    join(thread);

    pid_t child = checked_fork();

    if (child == 0) {
        worker();
        out_of_reach("main;new_program", "[another user, root folder or namespace]");
        execl(self, self, "worker", NULL);
        _exit(1);
    }
    await_success(child);
    CHECK(system("true") == 0);
    free(self);
    return finish();
}
