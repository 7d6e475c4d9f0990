/* Steps for the calls that count messages or events, and return early with those that they have. */
#include "record/ptrace/step.h"

#include "base/array.h"
#include "base/procfs.h"

#include <limits.h>
#include <linux/aio_abi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

/* recvmmsg keeps the time that is left in its timeout, and returns when there is none. */
static bool has_time_left(struct sb_tracee tracee, uint64_t timeout_address)
{
    struct timespec left;

    return !timeout_address || (sb_tracee_read(tracee, timeout_address, sizeof left, &left) &&
                                (left.tv_sec || left.tv_nsec));
}

/* On a stream, the last message that was counted may lack its end. */
static bool plan_last_message(const struct sb_tracee_file *socket, bool is_input,
                              const struct sb_ptrace_call *whole, struct sb_call_step *step)
{
    uint64_t address = whole->arguments[1] + (uint64_t)(whole->result - 1) * sizeof(struct mmsghdr);
    uint64_t *arguments = step->call.arguments;
    struct mmsghdr last;

    step->wanted = INT_MAX;
    step->purpose = SB_STEP_EXTENDS_MESSAGE;
    step->length_address = address + offsetof(struct mmsghdr, msg_len);
    arguments[1] = step->scratch_address;
    arguments[2] = 1;
    return sb_step_moves_whole_stream(socket, is_input, arguments[3]) &&
           sb_tracee_read(socket->tracee, address, sizeof last, &last) &&
           sb_step_plan_message(socket, &last.msg_hdr, last.msg_len, is_input, &arguments[3], step);
}

static bool plan_messages(struct sb_tracee tracee, const struct sb_ptrace_call *whole,
                          struct sb_call_step *step)
{
    struct sb_tracee_file socket = sb_tracee_find_file(tracee, whole->arguments[0]);
    bool is_input = whole->number == SYS_recvmmsg;
    uint64_t count = (uint32_t)whole->arguments[2], done = (uint64_t)whole->result;
    uint64_t flags = whole->arguments[3];
    struct sb_call_step attempt = *step;

    if (flags & (MSG_DONTWAIT | MSG_ERRQUEUE) || !sb_tracee_file_is_blocking(&socket) ||
        (is_input && (flags & MSG_WAITFORONE || !has_time_left(tracee, whole->arguments[4]))))
        return false;
    if (plan_last_message(&socket, is_input, whole, &attempt)) {
        *step = attempt;
        return true;
    }
    if (!is_input)
        count = SB_MIN(count, IOV_MAX);
    step->call.arguments[1] += done * sizeof(struct mmsghdr);
    step->call.arguments[2] = step->wanted = count - done;
    return done < count;
}

static bool plan_io_events(const struct sb_ptrace_call *whole, struct sb_call_step *step)
{
    uint64_t *arguments = step->call.arguments, done = (uint64_t)whole->result;

    step->wanted = arguments[1] -= done;
    arguments[2] -= done;
    arguments[3] += done * sizeof(struct io_event);
    return done < whole->arguments[1];
}

/* The expiry of a timeout request ends a wait with fewer completions than were asked for. */
static bool ring_lacks_completions(struct sb_tracee tracee, int descriptor, uint32_t wanted)
{
    static char text[1 << 16];
    char name[32];

    snprintf(name, sizeof name, "fdinfo/%d", descriptor);
    if (sb_procfs_read(tracee.pid, tracee.tid, name, text, sizeof text) < 0)
        return false;
    const char *completions = strstr(text, "\nCQEs:");
    return completions && strtoul(completions + strlen("\nCQEs:"), NULL, 10) < wanted &&
           !strstr(completions, "res:-62,");
}

/* io_uring_enter hides a wait that was cut behind the number submitted, or behind 0 if there is any
 * completion. A wait for one completion returns at once if it is not needed. */
static bool plan_ring_wait(struct sb_tracee tracee, const struct sb_ptrace_call *whole,
                           struct sb_call_step *step)
{
    enum { GET_EVENTS = 1, REGISTERED_RING = 16 };
    uint32_t submitted = (uint32_t)whole->arguments[1], wanted = (uint32_t)whole->arguments[2];
    uint64_t flags = whole->arguments[3];

    step->call.arguments[1] = 0;
    step->purpose = SB_STEP_ONLY_WAITS;
    if (!(flags & GET_EVENTS) || whole->result != submitted)
        return false;
    if (wanted <= 1)
        return wanted && submitted;
    return !(flags & REGISTERED_RING) &&
           ring_lacks_completions(tracee, (int)whole->arguments[0], wanted);
}

bool sb_step_plan_batch(struct sb_tracee tracee, const struct sb_ptrace_call *whole,
                        struct sb_call_step *step)
{
    switch (whole->number) {
    case SYS_sendmmsg:
    case SYS_recvmmsg:
        return whole->result > 0 && plan_messages(tracee, whole, step);
    case SYS_io_getevents:
    case SYS_io_pgetevents:
        return whole->result > 0 && plan_io_events(whole, step);
    case SYS_io_uring_enter:
        return plan_ring_wait(tracee, whole, step);
    default:
        return false;
    }
}
