/* Works and execs itself, again and again, passing on less of its environment each time. */
#include "host.h"

int main(int argc, char **argv)
{
    static char *const own_environment[] = { "ONLY=this", NULL };
    char *next[] = { argv[0], "1", "2", "3", NULL };

    spent("main;hot", hot(80));
    if (argc == COUNT_OF(next) - 1)
        return finish();
    save_profile();
    next[argc + 1] = NULL;
    if (argc == 2)
        unsetenv("LD_PRELOAD");
    execve(argv[0], next, argc == 3 ? own_environment : environ);
    return 1;
}
