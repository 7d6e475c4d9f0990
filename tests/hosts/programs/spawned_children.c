/* Starts many programs that each work for under a millisecond, as a build does. */
#include "host.h"

#include <spawn.h>

FRAME static void child_work(void)
{
    child_spent("main;child_work;hot", hot(about(0.6)));
}

FRAME static void parent_work(void)
{
    spent("main;parent_work", burn_ms(150));
}

int main(int argc, char **argv)
{
    char *arguments[] = { argv[0], "child", NULL };

    if (argc > 1) {
        child_work();
        return 0;
    }
    for (int i = 0; i < sized(400, 5000); i++) {
        pid_t child;

        if (i % 2) {
            CHECK(posix_spawn(&child, argv[0], NULL, NULL, arguments, environ) == 0);
        } else if ((child = vfork()) == 0) {
            execv(argv[0], arguments);
            _exit(1);
        }
        await_success(child);
    }
    parent_work();
    return finish();
}
