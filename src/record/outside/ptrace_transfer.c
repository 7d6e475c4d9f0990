#include "record/outside/ptrace_transfer.h"

#include "base/procfs.h"

#include <fcntl.h>
#include <linux/major.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

/* No call moves more, whatever it is asked for. */
#define MAX_TRANSFER_BYTES INT64_C(0x7ffff000)

struct target_file {
    int pid, descriptor;
    uint32_t tid;
    char path[64];
    struct stat status;
};

static bool is_blocking(const struct target_file *file)
{
    char name[32];
    uint64_t flags;

    snprintf(name, sizeof name, "fdinfo/%d", file->descriptor);
    return sb_procfs_read_number(file->pid, file->tid, name, "flags", 8, &flags) == 0 &&
           !(flags & O_NONBLOCK);
}

static bool is_stream_socket(const struct target_file *file)
{
    char protocol[32] = "";

    getxattr(file->path, "system.sockprotoname", protocol, sizeof protocol - 1);
    return strstr(protocol, "TCP") || strstr(protocol, "STREAM");
}

/* Whether the call, left alone, returns only when it has moved everything or failed. */
static bool moves_everything(int pid, uint32_t tid, const struct sb_ptrace_call *call)
{
    struct target_file file = { .pid = pid, .tid = tid, .descriptor = (int)call->arguments[0] };
    uint64_t flags = call->arguments[3];

    snprintf(file.path, sizeof file.path, "/proc/%d/task/%u/fd/%d", pid, tid, file.descriptor);
    if (stat(file.path, &file.status) < 0)
        return false;
    mode_t mode = file.status.st_mode;
    switch (call->number) {
    case SYS_read: /* from /dev/zero, /dev/urandom and their like */
        return S_ISCHR(mode) && major(file.status.st_rdev) == MEM_MAJOR &&
               minor(file.status.st_rdev) <= 9;
    case SYS_write:
        return (S_ISFIFO(mode) || S_ISSOCK(mode) || S_ISCHR(mode)) && is_blocking(&file);
    case SYS_sendto:
        return !(flags & (MSG_DONTWAIT | MSG_OOB | MSG_FASTOPEN)) && is_blocking(&file);
    default:
        return flags == MSG_WAITALL && is_stream_socket(&file) && is_blocking(&file);
    }
}

bool sb_transfer_skip_done_part(int pid, uint32_t tid, struct sb_ptrace_call *call)
{
    bool takes_descriptor = call->number == SYS_read || call->number == SYS_write ||
                            call->number == SYS_sendto || call->number == SYS_recvfrom;

    if (!takes_descriptor && call->number != SYS_getrandom)
        return false;
    uint64_t *buffer = &call->arguments[takes_descriptor], *size_bytes = buffer + 1;
    /* A call that is about to restart has its number where the result would be. */
    if (call->result <= 0 || call->result == call->number ||
        (uint64_t)call->result >= *size_bytes || *size_bytes > MAX_TRANSFER_BYTES)
        return false;
    if (takes_descriptor && !moves_everything(pid, tid, call))
        return false;
    *buffer += (uint64_t)call->result;
    *size_bytes -= (uint64_t)call->result;
    return true;
}
