/* Exits with 0 if this machine lets a process look at another that is not its child:
 * permitted perf|ptrace|pidfd_getfd. It shares no code with stackbeat, so a broken source cannot
 * skip a test. */
#include <linux/perf_event.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_REFUSED = 77, PIDFD_OPEN = 434, PIDFD_GETFD = 438 };

static long attempt(const char *way, int pid)
{
    struct perf_event_attr clock = {
        .size = sizeof clock, .type = PERF_TYPE_SOFTWARE, .exclude_kernel = 1, .exclude_hv = 1
    };

    if (strcmp(way, "perf") == 0)
        return syscall(SYS_perf_event_open, &clock, pid, -1, -1, 0);
    if (strcmp(way, "ptrace") == 0)
        return ptrace(PTRACE_SEIZE, pid, 0, 0);
    return syscall(PIDFD_GETFD, syscall(PIDFD_OPEN, pid, 0), STDIN_FILENO, 0);
}

int main(int count, char **words)
{
    int status;

    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    if (count == 2 && fork() == 0)
        _exit(attempt(words[1], getppid()) < 0);
    if (wait(&status) < 0)
        return 1;
    return status == 0 ? 0 : EXIT_REFUSED;
}
