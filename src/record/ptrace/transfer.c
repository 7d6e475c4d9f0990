#include "record/ptrace/transfer.h"

#include "base/procfs.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/xattr.h>
#include <unistd.h>

/* No call moves more, whatever it is asked for. */
#define MAX_TRANSFER_BYTES INT64_C(0x7ffff000)

struct thread {
    int pid;
    uint32_t tid;
};

struct target_file {
    struct thread thread;
    int descriptor;
    char path[64];
    struct stat status; /* zeros if the descriptor is not open */
};

static struct target_file find_file(struct thread thread, uint64_t descriptor)
{
    struct target_file file = { .thread = thread, .descriptor = (int)descriptor };

    snprintf(file.path, sizeof file.path, "/proc/%d/task/%u/fd/%d", thread.pid, thread.tid,
             file.descriptor);
    stat(file.path, &file.status);
    return file;
}

static bool is_blocking(const struct target_file *file)
{
    char name[32];
    uint64_t flags;

    snprintf(name, sizeof name, "fdinfo/%d", file->descriptor);
    return sb_procfs_read_number(file->thread.pid, file->thread.tid, name, "flags", 8, &flags) ==
               0 &&
           !(flags & O_NONBLOCK);
}

static bool is_stream_socket(const struct target_file *file)
{
    char protocol[32] = "";

    getxattr(file->path, "system.sockprotoname", protocol, sizeof protocol - 1);
    return strstr(protocol, "TCP") || strstr(protocol, "STREAM");
}

/* A pipe would take only what it has room for. */
static bool takes_all_that_is_spliced(const struct target_file *file)
{
    return S_ISREG(file->status.st_mode) || (S_ISSOCK(file->status.st_mode) && is_blocking(file));
}

/* Whether the call, left alone, returns only when it has moved everything or failed. */
static bool moves_everything(struct thread thread, const struct sb_ptrace_call *call)
{
    if (call->number == SYS_getrandom)
        return true;
    bool output_is_third = call->number == SYS_splice || call->number == SYS_copy_file_range;
    struct target_file file = find_file(thread, call->arguments[output_is_third ? 2 : 0]);
    int flags = (int)call->arguments[3];
    mode_t mode = file.status.st_mode;

    switch (call->number) {
    case SYS_read: /* from /dev/zero, /dev/urandom and their like */
        return S_ISCHR(mode) && major(file.status.st_rdev) == MEM_MAJOR &&
               minor(file.status.st_rdev) <= 9;
    case SYS_write:
        return (S_ISFIFO(mode) || S_ISSOCK(mode) || S_ISCHR(mode)) && is_blocking(&file);
    case SYS_sendto:
        return !(flags & (MSG_DONTWAIT | MSG_OOB | MSG_FASTOPEN | MSG_ZEROCOPY)) &&
               is_blocking(&file);
    case SYS_recvfrom:
        return flags == MSG_WAITALL && is_stream_socket(&file) && is_blocking(&file);
    default:
        return takes_all_that_is_spliced(&file);
    }
}

static bool read_memory(struct thread thread, uint64_t address, size_t size_bytes, void *out)
{
    int memory = sb_procfs_open(thread.pid, thread.tid, "mem");

    if (memory < 0)
        return false;
    bool is_whole = pread(memory, out, size_bytes, (off_t)address) == (ssize_t)size_bytes;
    close(memory);
    return is_whole;
}

/* Narrows a call to the buffer of its vector that it has reached. The vector cannot be edited, as
 * other threads may be using it. */
static bool pick_buffer(struct thread thread, long plain_number, uint64_t vector, uint64_t count,
                        struct sb_ptrace_call *call)
{
    struct iovec buffers[IOV_MAX];

    if (count > IOV_MAX || !read_memory(thread, vector, count * sizeof *buffers, buffers))
        return false;
    for (const struct iovec *buffer = buffers; buffer < buffers + count; buffer++) {
        if ((uint64_t)call->result < buffer->iov_len) {
            call->number = plain_number;
            call->arguments[1] = (uintptr_t)buffer->iov_base;
            call->arguments[2] = buffer->iov_len;
            return true;
        }
        call->result -= (int64_t)buffer->iov_len;
    }
    return false;
}

static uint64_t count_filters(int pid, uint32_t tid)
{
    uint64_t count = 0;

    sb_procfs_read_number(pid, tid, "status", "Seccomp_filters", 10, &count);
    return count;
}

static bool pick_message_buffer(struct thread thread, long plain_number,
                                struct sb_ptrace_call *call)
{
    struct msghdr message;

    if (!read_memory(thread, call->arguments[1], sizeof message, &message))
        return false;
    /* Control data is sent with the first byte, but ends a receive wherever it is met. */
    if (plain_number == SYS_recvfrom && message.msg_control)
        return false;
    call->arguments[3] = call->arguments[2];
    call->arguments[4] = call->arguments[5] = 0;
    /* A filter of the program's own may kill it for a call that it never makes. */
    return pick_buffer(thread, plain_number, (uintptr_t)message.msg_iov, message.msg_iovlen,
                       call) &&
           count_filters(thread.pid, thread.tid) <= count_filters(0, 0);
}

/* Returns false if nothing is left. Other calls stay as they are. */
static bool flatten(struct thread thread, struct sb_ptrace_call *call)
{
    switch (call->number) {
    case SYS_readv:
        return pick_buffer(thread, SYS_read, call->arguments[1], call->arguments[2], call);
    case SYS_writev:
        return pick_buffer(thread, SYS_write, call->arguments[1], call->arguments[2], call);
    case SYS_recvmsg:
        return call->arguments[2] == MSG_WAITALL && pick_message_buffer(thread, SYS_recvfrom, call);
    case SYS_sendmsg:
        return pick_message_buffer(thread, SYS_sendto, call);
    default:
        return true;
    }
}

enum { NO_BUFFER = -1 }; /* the kernel has moved the file offsets on */

static const struct layout {
    long number;
    int buffer, size; /* positions among the arguments */
} layouts[] = {
    { SYS_read, 1, 2 },           { SYS_write, 1, 2 },
    { SYS_sendto, 1, 2 },         { SYS_recvfrom, 1, 2 },
    { SYS_getrandom, 0, 1 },      { SYS_sendfile, NO_BUFFER, 3 },
    { SYS_splice, NO_BUFFER, 4 }, { SYS_copy_file_range, NO_BUFFER, 4 },
};

static const struct layout *find_layout(long number)
{
    for (size_t i = 0; i < SB_COUNT_OF(layouts); i++)
        if (layouts[i].number == number)
            return &layouts[i];
    return NULL;
}

bool sb_transfer_next_step(int pid, uint32_t tid, const struct sb_ptrace_call *whole,
                           struct sb_transfer_step *out)
{
    const struct thread thread = { pid, tid };
    struct sb_ptrace_call call = *whole;

    if (whole->result <= 0 || !flatten(thread, &call))
        return false;
    const struct layout *layout = find_layout(call.number);
    uint64_t done_bytes = (uint64_t)call.result;
    if (!layout || done_bytes >= call.arguments[layout->size] ||
        whole->result >= MAX_TRANSFER_BYTES || !moves_everything(thread, &call))
        return false;
    out->size_bytes = SB_MIN(call.arguments[layout->size] - done_bytes,
                             (uint64_t)(MAX_TRANSFER_BYTES - whole->result));
    call.arguments[layout->size] = out->size_bytes;
    if (layout->buffer != NO_BUFFER)
        call.arguments[layout->buffer] += done_bytes;
    /* The first call would not have waited for its pipe to fill again. */
    if (call.number == SYS_splice)
        call.arguments[5] |= SPLICE_F_NONBLOCK;
    out->call = call;
    return true;
}
