#include "record/launch/group_listener.h"

#include "base/descriptors.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ANSWER_TIMEOUT_MS = 1000, SIGNAL_DELAY_NS = 20000000 };

/* `pkill stackbeat` must miss the listener, or the program would not be told. */
static void change_name(void)
{
    prctl(PR_SET_NAME, "signal-listener");
    /* The arguments lie end to end, with the environment after them. */
    if (environ[0] > program_invocation_name && environ[0] - program_invocation_name < 1 << 20)
        memset(program_invocation_name, 0, (size_t)(environ[0] - program_invocation_name));
}

static void __attribute__((noreturn)) run_listener(int socket)
{
    const struct timespec delay = { 0, SIGNAL_DELAY_NS };
    int signal;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sb_keep_only_as_input(socket);
    change_name();
    while (read(0, &signal, sizeof signal) == sizeof signal) {
        sigset_t wanted;

        sigemptyset(&wanted);
        sigaddset(&wanted, signal);
        bool seen = sigtimedwait(&wanted, NULL, &delay) == signal;
        send(0, &seen, sizeof seen, MSG_NOSIGNAL);
    }
    _exit(0);
}

void sb_group_listener_init(struct sb_group_listener *listener)
{
    int sockets[2];

    *listener = (struct sb_group_listener){ 0 };
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
        return;
    /* With no exit signal, it stays out of the sight of the wait for the program's children. */
    pid_t pid = (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
    if (pid == 0)
        run_listener(sockets[1]);
    close(sockets[1]);
    if (pid > 0)
        *listener = (struct sb_group_listener){ pid, sockets[0] };
    else
        close(sockets[0]);
}

void sb_group_listener_deinit(struct sb_group_listener *listener)
{
    if (listener->pid == 0)
        return;
    kill(listener->pid, SIGKILL);
    waitpid(listener->pid, NULL, __WALL);
    close(listener->socket);
    listener->pid = 0;
}

bool sb_group_listener_saw(const struct sb_group_listener *listener, int signal)
{
    struct pollfd answer = { listener->socket, POLLIN, 0 };
    bool seen = false;

    return listener->pid != 0 && send(listener->socket, &signal, sizeof signal, MSG_NOSIGNAL) > 0 &&
           poll(&answer, 1, ANSWER_TIMEOUT_MS) == 1 &&
           read(listener->socket, &seen, sizeof seen) > 0 && seen;
}
