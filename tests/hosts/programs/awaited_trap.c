/* Blocks SIGTRAP, sends it to itself, works with it pending, and then collects it. */
#include "host.h"

#include <sys/signalfd.h>

static void send_and_work(void)
{
    sigset_t pending;

    spent("main;hot", hot(60));
    CHECK(kill(getpid(), SIGTRAP) == 0);
    spent("main;hot", hot(60));
    CHECK(sigpending(&pending) == 0 && sigismember(&pending, SIGTRAP));
}

int main(void)
{
    struct signalfd_siginfo from_descriptor[2];
    siginfo_t info;
    sigset_t trap;

    sigemptyset(&trap);
    sigaddset(&trap, SIGTRAP);
    CHECK(sigprocmask(SIG_BLOCK, &trap, NULL) == 0);
    send_and_work();
    CHECK(sigwaitinfo(&trap, &info) == SIGTRAP && info.si_code == SI_USER);
    send_and_work();
    CHECK(read(signalfd(-1, &trap, 0), from_descriptor, sizeof from_descriptor) ==
          sizeof *from_descriptor);
    CHECK(from_descriptor->ssi_pid == (unsigned)getpid());
    CHECK(sigprocmask(SIG_UNBLOCK, &trap, NULL) == 0);
    return finish();
}
