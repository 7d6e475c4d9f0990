#include "record/ptrace/tracee.h"

#include "base/kernel.h"
#include "base/procfs.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/major.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/xattr.h>
#include <unistd.h>

int sb_tracee_request(struct sb_tracee tracee, int request, long data)
{
    return syscall(SYS_ptrace, request, tracee.tid, 0, data) < 0 ? -errno : 0;
}

static bool move_registers(struct sb_tracee tracee, int request, struct user_regs_struct *registers)
{
    struct iovec vector = { registers, sizeof *registers };

    return syscall(SYS_ptrace, request, tracee.tid, NT_PRSTATUS, &vector) == 0 &&
           vector.iov_len == sizeof *registers;
}

bool sb_tracee_get_registers(struct sb_tracee tracee, struct user_regs_struct *out)
{
    return move_registers(tracee, PTRACE_GETREGSET, out);
}

bool sb_tracee_set_registers(struct sb_tracee tracee, struct user_regs_struct registers)
{
    return move_registers(tracee, PTRACE_SETREGSET, &registers);
}

static int open_memory(struct sb_tracee tracee)
{
    char path[64];

    snprintf(path, sizeof path, "/proc/%d/task/%u/mem", tracee.pid, tracee.tid);
    return open(path, O_RDWR | O_CLOEXEC);
}

bool sb_tracee_read(struct sb_tracee tracee, uint64_t address, size_t size_bytes, void *out)
{
    int memory = open_memory(tracee);
    bool is_whole = pread(memory, out, size_bytes, (off_t)address) == (ssize_t)size_bytes;

    close(memory);
    return is_whole;
}

bool sb_tracee_write(struct sb_tracee tracee, uint64_t address, const void *bytes,
                     size_t size_bytes)
{
    int memory = open_memory(tracee);
    bool is_whole = pwrite(memory, bytes, size_bytes, (off_t)address) == (ssize_t)size_bytes;

    close(memory);
    return is_whole;
}

uint64_t sb_tracee_scratch(const struct user_regs_struct *registers, size_t size_bytes)
{
    struct sb_registers named;

    sb_ptrace_cpu_get_registers(registers, &named);
    return (named.value[SB_REG_SP] - SB_RED_ZONE_BYTES - size_bytes) & ~UINT64_C(15);
}

uint64_t sb_ignored_signals(uint64_t set_to_ignore, uint64_t caught)
{
    uint64_t by_default = sb_signal_bit(SIGCHLD) | sb_signal_bit(SIGURG) | sb_signal_bit(SIGWINCH) |
                          sb_signal_bit(SIGCONT);

    return set_to_ignore | (by_default & ~caught);
}

uint64_t sb_tracee_ignored_signals(struct sb_tracee tracee)
{
    uint64_t ignored, caught;

    if (sb_procfs_read_number(tracee.pid, tracee.tid, "status", "SigIgn", 16, &ignored) < 0 ||
        sb_procfs_read_number(tracee.pid, tracee.tid, "status", "SigCgt", 16, &caught) < 0)
        return 0;
    return sb_ignored_signals(ignored, caught);
}

bool sb_tracee_read_sleeping_call(struct sb_tracee tracee, struct sb_ptrace_call *out)
{
    char text[256], *cursor;

    if (sb_procfs_read(tracee.pid, tracee.tid, "syscall", text, sizeof text) < 0)
        return false;
    *out = (struct sb_ptrace_call){ .number = strtol(text, &cursor, 10) };
    for (size_t i = 0; i < SB_COUNT_OF(out->arguments); i++)
        out->arguments[i] = strtoull(cursor, &cursor, 16);
    return cursor != text && out->number >= 0;
}

struct sb_tracee_file sb_tracee_find_file(struct sb_tracee tracee, uint64_t descriptor)
{
    struct sb_tracee_file file = { .tracee = tracee, .descriptor = (int)descriptor };

    snprintf(file.path, sizeof file.path, "/proc/%d/task/%u/fd/%d", tracee.pid, tracee.tid,
             file.descriptor);
    stat(file.path, &file.status);
    return file;
}

bool sb_tracee_file_is_blocking(const struct sb_tracee_file *file)
{
    char name[32];
    uint64_t flags = O_NONBLOCK;

    snprintf(name, sizeof name, "fdinfo/%d", file->descriptor);
    sb_procfs_read_number(file->tracee.pid, file->tracee.tid, name, "flags", 8, &flags);
    return !(flags & O_NONBLOCK);
}

/* The protocol's name tells the common cases, though before Linux 5.15 "UNIX" is of any type. */
enum sb_socket_kind sb_tracee_socket_kind(const struct sb_tracee_file *file)
{
    char protocol[32] = "";
    int type = 0;

    getxattr(file->path, "system.sockprotoname", protocol, sizeof protocol - 1);
    if (strstr(protocol, "TCP") || strstr(protocol, "STREAM"))
        type = SOCK_STREAM;
    else
        sb_tracee_socket_option(file, SO_TYPE, sizeof type, &type);
    if (type != SOCK_STREAM)
        return SB_SOCKET_OTHER;
    return strstr(protocol, "UNIX") ? SB_SOCKET_UNIX_STREAM : SB_SOCKET_NETWORK_STREAM;
}

/* Returns a descriptor of our own for the same open file, or -1. */
static int borrow(const struct sb_tracee_file *file)
{
    int process = (int)syscall(SYS_pidfd_open, file->tracee.pid, 0);
    int copy = (int)syscall(SYS_pidfd_getfd, process, file->descriptor, 0);

    close(process);
    return copy;
}

bool sb_tracee_socket_option(const struct sb_tracee_file *file, int name, size_t size_bytes,
                             void *out)
{
    int socket = borrow(file);
    bool is_read = getsockopt(socket, SOL_SOCKET, name, out, &(socklen_t){ size_bytes }) == 0;

    close(socket);
    return is_read;
}

bool sb_tracee_socket_has_failed(const struct sb_tracee_file *file)
{
    struct pollfd socket = { .fd = borrow(file) };

    poll(&socket, 1, 0);
    close(socket.fd);
    return socket.revents & POLLERR;
}

/* Opening any other terminal anew would change its modem lines. */
bool sb_tracee_terminal_settings(const struct sb_tracee_file *file, struct termios *out)
{
    unsigned driver = major(file->status.st_rdev);

    /* A pseudo-terminal's master shows the settings of its other end. */
    if (!S_ISCHR(file->status.st_mode) || file->status.st_rdev == makedev(TTYAUX_MAJOR, 2))
        return false;
    int terminal = driver == UNIX98_PTY_SLAVE_MAJOR
                       ? open(file->path, O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)
                       : borrow(file);
    bool is_read = tcgetattr(terminal, out) == 0;

    close(terminal);
    return is_read;
}
