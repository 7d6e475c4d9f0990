#include "record/ptrace/waits.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/kernel.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/time.h>

enum timeout { NO_TIMEOUT, MILLISECONDS, TIMESPEC, RING_ARGUMENT, SOCKET_INPUT, SOCKET_OUTPUT };

static const struct wait_kind {
    long number;
    enum timeout timeout;
    int position; /* of the timeout, or of the descriptor, among the arguments */
    int result_at_limit;
} kinds[] = {
#ifdef SYS_epoll_wait
    { SYS_epoll_wait, MILLISECONDS, 3, 0 },
#endif
    { SYS_epoll_pwait, MILLISECONDS, 3, 0 },
    { SYS_epoll_pwait2, TIMESPEC, 3, 0 },
    { SYS_rt_sigtimedwait, TIMESPEC, 2, -EAGAIN },
    { SYS_semop, NO_TIMEOUT, 0, 0 },
    { SYS_semtimedop, TIMESPEC, 3, -EAGAIN },
    { SYS_io_getevents, TIMESPEC, 4, 0 },
    { SYS_io_pgetevents, TIMESPEC, 4, 0 },
    { SYS_io_uring_enter, RING_ARGUMENT, 4, -ETIME },
    { SYS_accept, SOCKET_INPUT, 0, -EAGAIN },
    { SYS_accept4, SOCKET_INPUT, 0, -EAGAIN },
    { SYS_read, SOCKET_INPUT, 0, -EAGAIN },
    { SYS_readv, SOCKET_INPUT, 0, -EAGAIN },
    { SYS_preadv2, SOCKET_INPUT, 0, -EAGAIN },
    { SYS_recvfrom, SOCKET_INPUT, 0, -EAGAIN },
    { SYS_recvmsg, SOCKET_INPUT, 0, -EAGAIN },
    { SYS_recvmmsg, SOCKET_INPUT, 0, -EAGAIN },
    { SYS_connect, SOCKET_OUTPUT, 0, -EINPROGRESS },
    { SYS_write, SOCKET_OUTPUT, 0, -EAGAIN },
    { SYS_writev, SOCKET_OUTPUT, 0, -EAGAIN },
    { SYS_pwritev2, SOCKET_OUTPUT, 0, -EAGAIN },
    { SYS_sendto, SOCKET_OUTPUT, 0, -EAGAIN },
    { SYS_sendmsg, SOCKET_OUTPUT, 0, -EAGAIN },
    { SYS_sendmmsg, SOCKET_OUTPUT, 0, -EAGAIN },
    { SYS_sendfile, SOCKET_OUTPUT, 0, -EAGAIN },
    { SYS_splice, SOCKET_OUTPUT, 2, -EAGAIN },
};

static uint64_t limit_of(struct timespec timeout)
{
    return timeout.tv_sec > INT32_MAX ? SB_WAIT_UNLIMITED : sb_timespec_to_ns(timeout);
}

static uint64_t read_limit(struct sb_tracee tracee, uint64_t address)
{
    struct timespec timeout;

    if (!address)
        return SB_WAIT_UNLIMITED;
    return sb_tracee_read(tracee, address, sizeof timeout, &timeout) ? limit_of(timeout)
                                                                     : SB_WAIT_LIMIT_UNKNOWN;
}

static uint64_t read_ring_limit(struct sb_tracee tracee, const struct sb_ptrace_call *call)
{
    enum { EXTENDED_ARGUMENT = 8, ABSOLUTE_TIME = 32, REGISTERED_ARGUMENT = 64, TIMEOUT_AT = 16 };
    uint64_t flags = call->arguments[3], address;

    if (!(flags & EXTENDED_ARGUMENT) || flags & ABSOLUTE_TIME)
        return SB_WAIT_UNLIMITED;
    if (flags & REGISTERED_ARGUMENT ||
        !sb_tracee_read(tracee, call->arguments[4] + TIMEOUT_AT, sizeof address, &address))
        return SB_WAIT_LIMIT_UNKNOWN;
    return read_limit(tracee, address);
}

static bool waits_for_all(const struct sb_ptrace_call *call)
{
    return call->number == SYS_recvmmsg ||
           (call->number == SYS_recvfrom && call->arguments[3] & MSG_WAITALL) ||
           (call->number == SYS_recvmsg && call->arguments[2] & MSG_WAITALL);
}

static void describe_file_wait(struct sb_tracee tracee, const struct sb_ptrace_call *call,
                               const struct wait_kind *kind, struct sb_waiting_call *wait)
{
    struct sb_tracee_file file = sb_tracee_find_file(tracee, call->arguments[kind->position]);
    bool is_output = kind->timeout == SOCKET_OUTPUT;
    mode_t mode = file.status.st_mode;
    struct timeval timeout;

    if (!S_ISSOCK(mode)) {
        wait->is_fragile = is_output && (S_ISFIFO(mode) || S_ISCHR(mode));
        return;
    }
    if (!sb_tracee_socket_option(&file, is_output ? SO_SNDTIMEO : SO_RCVTIMEO, sizeof timeout,
                                 &timeout))
        wait->limit_ns = SB_WAIT_LIMIT_UNKNOWN;
    else if (timerisset(&timeout))
        /* Each piece of a transfer may get the whole timeout. */
        wait->limit_ns =
            call->result > 0
                ? SB_WAIT_LIMIT_UNKNOWN
                : limit_of((struct timespec){ timeout.tv_sec, timeout.tv_usec * 1000 });
    wait->is_fragile = is_output || wait->limit_ns != SB_WAIT_UNLIMITED || waits_for_all(call);
    if (call->number == SYS_connect && sb_tracee_socket_kind(&file) != SB_SOCKET_NETWORK_STREAM)
        wait->result_at_limit = -EAGAIN;
}

struct sb_waiting_call sb_wait_describe(struct sb_tracee tracee, const struct sb_ptrace_call *call)
{
    const struct wait_kind *kind = kinds;

    while (kind->number != call->number)
        if (++kind == kinds + SB_COUNT_OF(kinds))
            return (struct sb_waiting_call){ .limit_ns = SB_WAIT_UNLIMITED };

    struct sb_waiting_call wait = { true, SB_WAIT_UNLIMITED, kind->result_at_limit };
    uint64_t argument = call->arguments[kind->position];
    if (kind->timeout == MILLISECONDS && (int)argument >= 0)
        wait.limit_ns = (uint32_t)argument * SB_NS_PER_MS;
    else if (kind->timeout == TIMESPEC)
        wait.limit_ns = read_limit(tracee, argument);
    else if (kind->timeout == RING_ARGUMENT)
        wait.limit_ns = read_ring_limit(tracee, call);
    else if (kind->timeout == SOCKET_INPUT || kind->timeout == SOCKET_OUTPUT)
        describe_file_wait(tracee, call, kind, &wait);
    return wait;
}
