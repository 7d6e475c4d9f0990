/* Makes children with clone(), which runs no fork handlers. One shares the parent's memory. */
#include "host.h"

#include <sched.h>

enum { STACK_BYTES = 1 << 17 };

FRAME static int cloned(void *unused)
{
    sigset_t everything;

    (void)unused;
    sigfillset(&everything);
    CHECK(sigprocmask(SIG_SETMASK, &everything, NULL) == 0 && signal(SIGTRAP, SIG_IGN) == SIG_DFL);
    child_spent("cloned", burn_ms(80));
    _exit(0);
}

int main(void)
{
    char *stack_top = guarded_stack(STACK_BYTES) + STACK_BYTES;
    sigset_t mask;

    out_of_reach("cloned", "[ends of threads and processes]");
    spent("main;hot", hot(50));
    await_success(clone(cloned, stack_top, SIGCHLD, NULL));
    await_success(clone(cloned, stack_top, SIGCHLD | CLONE_VM | CLONE_VFORK, NULL));
    CHECK(sigprocmask(SIG_SETMASK, NULL, &mask) == 0 && !sigismember(&mask, SIGTRAP));
    CHECK(signal(SIGTRAP, SIG_DFL) == SIG_DFL);
    CHECK(wait(NULL) == -1 && errno == ECHILD);
    spent("main;hot", hot(100));
    return finish();
}
