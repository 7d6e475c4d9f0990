/* unshare(CLONE_NEWUSER) works only in a process with one thread, and none can start after
 * CLONE_NEWPID. The results are printed rather than checked, since some machines forbid these to
 * everyone. With an argument, children make the calls instead. */
#include "host.h"

#include <fcntl.h>
#include <sched.h>

static void enter_namespaces(int kinds)
{
    SAY("unshare %d\n", unshare(kinds) ? errno : 0);
    SAY("setns %d\n", setns(open("/proc/self/ns/mnt", O_RDONLY), CLONE_NEWNS) ? errno : 0);
}

FRAME static void first_process_inside(void)
{
    child_spent("main;first_process_inside;hot", hot(150));
}

FRAME static double parent_work(void)
{
    return burn_ms(150);
}

int main(int argc, char **argv)
{
    (void)argv;
    for (int i = 0; argc > 1 && i < sized(20, 1000); i++) {
        pid_t child = checked_fork();

        if (child == 0) {
            enter_namespaces(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID);
            _exit(0);
        }
        await_success(child);
    }
    if (argc == 1)
        enter_namespaces(CLONE_NEWUSER | CLONE_NEWNS);
    spent("main;parent_work", parent_work());
    if (argc == 1)
        enter_namespaces(CLONE_NEWPID);

    pid_t child = checked_fork();

    if (child == 0) {
        first_process_inside();
        _exit(0);
    }
    await_success(child);
    return finish();
}
