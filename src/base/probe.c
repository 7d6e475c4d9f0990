#include "base/probe.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int sb_probe(int (*attempt)(void))
{
    int status = 0;

    if (prctl(PR_GET_SECCOMP) <= 0)
        return attempt();
    /* With no exit signal, the child stays out of the sight of any other wait. */
    pid_t child = (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
    if (child < 0)
        return -errno;
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        _exit(-attempt());
    }
    while (waitpid(child, &status, __WALL) < 0)
        if (errno != EINTR)
            return -errno;
    return WIFEXITED(status) ? -WEXITSTATUS(status) : -EPERM;
}
