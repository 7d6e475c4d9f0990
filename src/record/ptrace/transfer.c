/* Tells a transfer that a stop has cut short from one that is short by nature, and works out the
 * call that moves the rest. */
#include "record/ptrace/step.h"

#include "base/array.h"
#include "base/clock.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

/* No call moves more, whatever it is asked for. */
#define MAX_TRANSFER_BYTES UINT64_C(0x7ffff000)

enum shape {
    BUFFER,   /* an address, then a size */
    VECTOR,   /* the address of an array of iovecs, then their number */
    MESSAGE,  /* the address of a msghdr */
    IN_KERNEL /* a size; the kernel has moved the file offsets on */
};

enum role { READS, WRITES, SPLICES, FILLS };

enum { NONE = -1 };

static const struct layout {
    long number;
    enum role role;
    enum shape shape;
    int file, data, offset, socket_flags; /* positions among the arguments */
} layouts[] = {
    { SYS_read, READS, BUFFER, 0, 1, NONE, NONE },
    { SYS_pread64, READS, BUFFER, 0, 1, 3, NONE },
    { SYS_readv, READS, VECTOR, 0, 1, NONE, NONE },
    { SYS_preadv, READS, VECTOR, 0, 1, 3, NONE },
    { SYS_preadv2, READS, VECTOR, 0, 1, 3, NONE },
    { SYS_recvfrom, READS, BUFFER, 0, 1, NONE, 3 },
    { SYS_recvmsg, READS, MESSAGE, 0, 1, NONE, 2 },
    { SYS_write, WRITES, BUFFER, 0, 1, NONE, NONE },
    { SYS_pwrite64, WRITES, BUFFER, 0, 1, 3, NONE },
    { SYS_writev, WRITES, VECTOR, 0, 1, NONE, NONE },
    { SYS_pwritev, WRITES, VECTOR, 0, 1, 3, NONE },
    { SYS_pwritev2, WRITES, VECTOR, 0, 1, 3, NONE },
    { SYS_sendto, WRITES, BUFFER, 0, 1, NONE, 3 },
    { SYS_sendmsg, WRITES, MESSAGE, 0, 1, NONE, 2 },
    { SYS_sendfile, SPLICES, IN_KERNEL, 0, 3, NONE, NONE },
    { SYS_splice, SPLICES, IN_KERNEL, 2, 4, NONE, NONE },
    { SYS_copy_file_range, SPLICES, IN_KERNEL, 2, 4, NONE, NONE },
    { SYS_getrandom, FILLS, BUFFER, NONE, 0, NONE, NONE },
    { SYS_getdents64, FILLS, BUFFER, NONE, 1, NONE, NONE },
#ifdef SYS_getdents
    { SYS_getdents, FILLS, BUFFER, NONE, 1, NONE, NONE },
#endif
};

static const struct layout *find_layout(long number)
{
    for (size_t i = 0; i < SB_COUNT_OF(layouts); i++)
        if (layouts[i].number == number)
            return &layouts[i];
    return NULL;
}

bool sb_step_moves_whole_stream(const struct sb_tracee_file *socket, bool is_input, uint64_t flags)
{
    if (flags & MSG_DONTWAIT ||
        (is_input && (flags & (MSG_WAITALL | MSG_OOB | MSG_ERRQUEUE)) != MSG_WAITALL))
        return false;
    return sb_tracee_socket_kind(socket) != SB_SOCKET_OTHER && sb_tracee_file_is_blocking(socket);
}

/* Returns how many bytes a read from a device waits for. */
static uint64_t goal_of_device_read(const struct sb_tracee_file *file, uint64_t done_bytes,
                                    struct sb_call_step *step)
{
    enum { LAST_MEMORY_DEVICE = 9 }; /* /dev/zero, /dev/urandom and their like */
    struct termios terminal;

    if (major(file->status.st_rdev) == MEM_MAJOR)
        return minor(file->status.st_rdev) <= LAST_MEMORY_DEVICE ? MAX_TRANSFER_BYTES : 0;
    if (!sb_tracee_file_is_blocking(file) || !sb_tracee_terminal_settings(file, &terminal) ||
        terminal.c_lflag & ICANON)
        return 0;
    if (!terminal.c_cc[VTIME])
        return terminal.c_cc[VMIN];
    /* The terminal times the gaps between bytes, but not the wait for a call's first one. */
    step->limit_ns = terminal.c_cc[VTIME] * (SB_NS_PER_S / 10);
    return SB_MIN(done_bytes + 1, terminal.c_cc[VMIN]);
}

static uint64_t goal_of_socket_read(const struct sb_tracee_file *file, uint64_t flags)
{
    int low_mark = 0;

    if (!sb_step_moves_whole_stream(file, true, flags | MSG_WAITALL))
        return 0;
    if (flags & MSG_WAITALL)
        return MAX_TRANSFER_BYTES;
    sb_tracee_socket_option(file, SO_RCVLOWAT, sizeof low_mark, &low_mark);
    return (uint64_t)low_mark;
}

/* Returns how many bytes the call, left alone, moves before it returns, if it has room for them. */
static uint64_t goal_of(const struct layout *layout, const struct sb_tracee_file *file,
                        uint64_t flags, uint64_t done_bytes, struct sb_call_step *step)
{
    mode_t mode = file->status.st_mode;
    bool moves_all = layout->role == FILLS;

    if (layout->role == READS) {
        return S_ISCHR(mode)    ? goal_of_device_read(file, done_bytes, step)
               : S_ISSOCK(mode) ? goal_of_socket_read(file, flags)
                                : 0;
    }
    if (S_ISSOCK(mode))
        moves_all = !(flags & MSG_DONTWAIT) && sb_tracee_file_is_blocking(file);
    else if (layout->role == WRITES)
        moves_all = (S_ISFIFO(mode) || S_ISCHR(mode)) && sb_tracee_file_is_blocking(file);
    else if (layout->role == SPLICES) /* A pipe takes only what it has room for. */
        moves_all = S_ISREG(mode) || (S_ISCHR(mode) && sb_tracee_file_is_blocking(file));
    return moves_all ? MAX_TRANSFER_BYTES : 0;
}

/* Replaces a vector with one for the bytes after `done_bytes`, at most `step->wanted` of them: its
 * own tail if that starts there, or else the rest of one buffer. */
static bool narrow_vector(struct sb_tracee tracee, uint64_t done_bytes, uint64_t *vector,
                          uint64_t *count, struct sb_call_step *step)
{
    struct iovec buffers[IOV_MAX];
    uint64_t first = 0, rest_bytes = 0;

    if (*count > IOV_MAX || !sb_tracee_read(tracee, *vector, *count * sizeof *buffers, buffers))
        return false;
    while (first < *count && done_bytes >= buffers[first].iov_len)
        done_bytes -= buffers[first++].iov_len;
    if (first == *count)
        return false;
    for (uint64_t i = first; i < *count; i++)
        rest_bytes += SB_MIN(buffers[i].iov_len, MAX_TRANSFER_BYTES);

    if (done_bytes == 0 && rest_bytes <= step->wanted) {
        step->wanted = rest_bytes;
        *vector += first * sizeof *buffers;
        *count -= first;
        return true;
    }
    step->wanted = SB_MIN(step->wanted, buffers[first].iov_len - done_bytes);
    step->scratch.buffer =
        (struct iovec){ (char *)buffers[first].iov_base + done_bytes, step->wanted };
    step->uses_scratch = true;
    *vector = step->scratch_address + offsetof(struct sb_step_scratch, buffer);
    *count = 1;
    return true;
}

/* The first part has made the connection, and is the one send that the program will be told of.
 * An error that follows a part raises no signal until the program's next call. */
static uint64_t flags_for_rest(uint64_t flags, bool is_input)
{
    return is_input ? flags : (flags & ~(uint64_t)(MSG_FASTOPEN | MSG_ZEROCOPY)) | MSG_NOSIGNAL;
}

bool sb_step_plan_message(const struct sb_tracee_file *socket, const struct msghdr *message,
                          uint64_t done_bytes, bool is_input, uint64_t *flags,
                          struct sb_call_step *step)
{
    uint64_t vector = (uintptr_t)message->msg_iov, count = message->msg_iovlen;

    if (step->peeked_bytes)
        step->wanted = SB_MIN(step->wanted, step->peeked_bytes);
    if (!narrow_vector(socket->tracee, done_bytes, &vector, &count, step))
        return false;
    /* The address and the control data went with the first part. */
    step->scratch.message.msg_hdr.msg_iov = (struct iovec *)(uintptr_t)vector;
    step->scratch.message.msg_hdr.msg_iovlen = count;
    step->uses_scratch = true;
    *flags = flags_for_rest(*flags, is_input);
    if (!is_input || !message->msg_control || step->peeked_bytes ||
        sb_tracee_socket_kind(socket) != SB_SOCKET_UNIX_STREAM)
        return true;
    /* A receive from a Unix socket that was cut has no control data, and the kernel has overwritten
     * the size of the room for it with 0. So a peek must show that the next bytes bring none. */
    *flags = (*flags & ~(uint64_t)MSG_WAITALL) | MSG_PEEK;
    step->purpose = SB_STEP_PEEKS;
    return !message->msg_controllen && !(message->msg_flags & MSG_CTRUNC);
}

static bool narrow(const struct layout *layout, const struct sb_tracee_file *file,
                   uint64_t done_bytes, struct sb_call_step *step)
{
    uint64_t *data = &step->call.arguments[layout->data];
    struct msghdr message;

    if (layout->shape == VECTOR)
        return narrow_vector(file->tracee, done_bytes, data, data + 1, step);
    if (layout->shape == MESSAGE) {
        bool is_read = sb_tracee_read(file->tracee, *data, sizeof message, &message);

        *data = step->scratch_address;
        return is_read && sb_step_plan_message(file, &message, done_bytes, layout->role == READS,
                                               data + 1, step);
    }
    if (layout->shape == BUFFER)
        *data++ += done_bytes;
    *data = step->wanted = SB_MIN(step->wanted, *data - done_bytes);
    if (layout->socket_flags != NONE) {
        data[1] = flags_for_rest(data[1], layout->role == READS);
        data[2] = data[3] = 0;
    }
    return true;
}

bool sb_step_plan_transfer(struct sb_tracee tracee, const struct sb_ptrace_call *whole,
                           struct sb_call_step *step)
{
    const struct layout *layout = find_layout(whole->number);
    uint64_t done_bytes = (uint64_t)whole->result, *arguments = step->call.arguments;

    if (!layout || (layout->shape == BUFFER && done_bytes >= arguments[layout->data + 1]) ||
        (layout->shape == IN_KERNEL && done_bytes >= arguments[layout->data]))
        return false;
    struct sb_tracee_file file =
        sb_tracee_find_file(tracee, layout->file == NONE ? (uint64_t)-1 : arguments[layout->file]);
    uint64_t flags = layout->socket_flags == NONE ? 0 : arguments[layout->socket_flags];
    uint64_t goal_bytes = goal_of(layout, &file, flags, done_bytes, step);

    /* A step would use up the error that the program's next call is to get. */
    if (done_bytes >= goal_bytes ||
        (S_ISSOCK(file.status.st_mode) && sb_tracee_socket_has_failed(&file)))
        return false;
    step->wanted = goal_bytes - done_bytes;
    if (!narrow(layout, &file, done_bytes, step))
        return false;
    if (flags & MSG_PEEK) {
        /* It has taken nothing, so it starts over. Only TCP waits for all in a peek. */
        *step = (struct sb_call_step){ .call = *whole,
                                       .purpose = SB_STEP_REPLACES,
                                       .wanted = UINT64_MAX };
        return sb_tracee_socket_kind(&file) == SB_SOCKET_NETWORK_STREAM;
    }
    if (layout->offset != NONE && (int64_t)arguments[layout->offset] >= 0)
        arguments[layout->offset] += done_bytes;
    /* The first call would not have waited for its pipe to fill again. */
    if (whole->number == SYS_splice)
        arguments[5] |= SPLICE_F_NONBLOCK;
    return true;
}
