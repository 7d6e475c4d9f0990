#include "library/shared/namespaces.h"

#include "base/clock.h"
#include "base/procfs.h"
#include "library/sampling_thread.h"
#include "wrappers/wrappers.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>

#define MAX_WAIT_NS SB_NS_PER_S

/* A thread can be joined a little before the kernel has let go of it. */
static void wait_until_alone(void)
{
    const struct timespec pause = { 0, 200000 };
    uint64_t deadline_ns = sb_now_ns() + MAX_WAIT_NS;
    bool is_alone;

    do {
        is_alone = sb_procfs_count_threads(0) <= 1;
        nanosleep(&pause, NULL);
    } while (!is_alone && sb_now_ns() < deadline_ns);
}

static long call(long number, long a, long b)
{
    int saved_errno = errno, cancel_state;
    long result = sb_next_syscall(number, a, b, 0, 0, 0, 0);
    int error = errno;

    if (result == 0 || (error != EINVAL && error != EUSERS) || !sb_host_is_own_process())
        return result;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (sb_sampling_thread_park()) {
        wait_until_alone();
        result = sb_next_syscall(number, a, b, 0, 0, 0, 0);
        error = result == 0 ? saved_errno : errno;
        sb_sampling_thread_resume();
    }
    pthread_setcancelstate(cancel_state, NULL);
    errno = error;
    return result;
}

SB_EXPORT int unshare(int flags)
{
    return (int)call(SYS_unshare, flags, 0);
}

SB_EXPORT int setns(int descriptor, int type)
{
    return (int)call(SYS_setns, descriptor, type);
}

bool sb_namespace_call(long number, const long arguments[5], long *out)
{
    if (number != SYS_unshare && number != SYS_setns)
        return false;
    *out = call(number, arguments[0], arguments[1]);
    return true;
}
