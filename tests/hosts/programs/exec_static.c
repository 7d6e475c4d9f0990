/* Busy children exec a static program in every way. A signal that outlives exec would kill it. */
#include "bare_syscall.h"
#include "host.h"

#include <fcntl.h>

enum way { BY_LIBC, BY_SYSCALL, WITHOUT_ENVIRONMENT, BY_DESCRIPTOR, FROM_THREAD, WAYS };

static char *arguments[] = { "./exec_target", NULL };

static void *exec_now(void *argument)
{
    enum way way = *(enum way *)argument;

    burn_ms(5);
    if (way == BY_SYSCALL)
        bare_syscall(SYS_execve, (long)arguments[0], (long)arguments, (long)environ, 0);
    else if (way == WITHOUT_ENVIRONMENT)
        execve(arguments[0], arguments, &arguments[1]);
    else if (way == BY_DESCRIPTOR)
        fexecve(open(arguments[0], O_RDONLY | O_CLOEXEC), arguments, environ);
    else
        execv(arguments[0], arguments);
    fail("exec", __FILE__, __LINE__);
}

int main(void)
{
    sigset_t mask;

    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    for (int i = 0; i < sized(50, 2000); i++) {
        enum way way = i % WAYS;
        pid_t child = checked_fork();

        if (child == 0 && way == FROM_THREAD)
            join(start_thread(exec_now, &way));
        if (child == 0)
            exec_now(&way);
        await_success(child);
    }
    CHECK(execl("./no such program", "x", NULL) == -1 && errno == ENOENT);
    spent("main;hot", hot(150));
    return finish();
}
