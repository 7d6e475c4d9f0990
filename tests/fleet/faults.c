/* Preloaded to give one process tree the faults that would otherwise take a whole machine. Each is
 * on while its file exists in the folder $FAULTS:
 *   full     writing a profile to a spool fails with ENOSPC
 *   stalled  it hangs instead
 *   step     the wall clock is off by the number of seconds in the file */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static bool read_fault(const char *name, long *number)
{
    char path[PATH_MAX], text[32] = "";

    snprintf(path, sizeof path, "%s/%s", getenv("FAULTS"), name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    if (number && read(fd, text, sizeof text - 1) > 0)
        *number = strtol(text, NULL, 10);
    close(fd);
    return true;
}

static bool is_in_spool(int fd)
{
    char link[32], path[PATH_MAX] = "";

    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/.incoming-");
}

ssize_t write(int fd, const void *buf, size_t n)
{
    if (is_in_spool(fd)) {
        while (read_fault("stalled", NULL))
            usleep(10000);
        if (read_fault("full", NULL)) {
            syscall(SYS_write, fd, buf, n / 2);
            errno = ENOSPC;
            return -1;
        }
    }
    return syscall(SYS_write, fd, buf, n);
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    int result = (int)syscall(SYS_clock_gettime, clock_id, tp);
    long step_s = 0;

    if (clock_id == CLOCK_REALTIME && read_fault("step", &step_s))
        tp->tv_sec += step_s;
    return result;
}
