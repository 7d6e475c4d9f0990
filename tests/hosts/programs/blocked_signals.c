/* Workers block every signal, as those of xz do, and wait for signals of the program's own. */
#include "host.h"

#include <sys/signalfd.h>

static sigset_t everything;

FRAME static void *sigwait_user(void *unused)
{
    siginfo_t info;
    sigset_t pending;

    spent("sigwait_user;hot", hot(120));
    CHECK(sigpending(&pending) == 0 && sigisemptyset(&pending));
    CHECK(raise(SIGUSR1) == 0 && sigwaitinfo(&everything, &info) == SIGUSR1);
    CHECK(sigtimedwait(&everything, &info, &(struct timespec){ 0 }) == -1 && errno == EAGAIN);
    return unused;
}

FRAME static void *signalfd_user(void *unused)
{
    int descriptor = signalfd(-1, &everything, SFD_NONBLOCK);
    struct signalfd_siginfo info[2];

    spent("signalfd_user;hot", hot(120));
    CHECK(raise(SIGUSR2) == 0);
    CHECK(read(descriptor, info, sizeof info) == sizeof *info && info->ssi_signo == SIGUSR2);
    return unused;
}

int main(void)
{
    sigset_t mask;

    spent("main;hot", hot(20));
    /* Not sigfillset, which leaves out the C library's own signals. */
    memset(&everything, 0xff, sizeof everything);
    CHECK(pthread_sigmask(SIG_BLOCK, &everything, NULL) == 0);

    pthread_t thread = start_thread(sigwait_user, NULL);

    run_threads(1, signalfd_user);
    join(thread);
    spent("main;hot", hot(100));
    CHECK(pthread_sigmask(SIG_SETMASK, NULL, &mask) == 0);
    CHECK(sigismember(&mask, SIGTRAP) && sigismember(&mask, SIGPROF));
    CHECK(sigtimedwait(&everything, NULL, &(struct timespec){ 0 }) == -1 && errno == EAGAIN);
    return finish();
}
