/* The registers, memory and open files of a thread that the helper traces. */
#ifndef SB_RECORD_PTRACE_TRACEE_H
#define SB_RECORD_PTRACE_TRACEE_H

#include "record/ptrace/cpu.h"

#include <sys/stat.h>
#include <termios.h>

struct sb_tracee {
    int pid;
    uint32_t tid;
};

/* Failure: the negative errno of ptrace. */
int sb_tracee_request(struct sb_tracee tracee, int request, long data);

/* Both fail for a 32-bit program, whose registers are smaller. */
bool sb_tracee_get_registers(struct sb_tracee tracee, struct user_regs_struct *out);
bool sb_tracee_set_registers(struct sb_tracee tracee, struct user_regs_struct registers);

bool sb_tracee_read(struct sb_tracee tracee, uint64_t address, size_t size_bytes, void *out);
bool sb_tracee_write(struct sb_tracee tracee, uint64_t address, const void *bytes,
                     size_t size_bytes);

/* Returns an address just past the stopped thread's red zone, where it keeps nothing. */
uint64_t sb_tracee_scratch(const struct user_regs_struct *registers, size_t size_bytes);

static inline uint64_t sb_signal_bit(int signal_number)
{
    return UINT64_C(1) << (signal_number - 1);
}

/* Both return the signals that the kernel would drop at once if the thread were not traced. */
uint64_t sb_ignored_signals(uint64_t set_to_ignore, uint64_t caught);
uint64_t sb_tracee_ignored_signals(struct sb_tracee tracee);

/* Finds the call in which a thread sleeps, without waking it. It need not be traced. */
bool sb_tracee_read_sleeping_call(struct sb_tracee tracee, struct sb_ptrace_call *out);

struct sb_tracee_file {
    struct sb_tracee tracee;
    int descriptor;
    char path[64];
    struct stat status; /* zeros if the descriptor is not open */
};

struct sb_tracee_file sb_tracee_find_file(struct sb_tracee tracee, uint64_t descriptor);

bool sb_tracee_file_is_blocking(const struct sb_tracee_file *file);

enum sb_socket_kind { SB_SOCKET_OTHER, SB_SOCKET_NETWORK_STREAM, SB_SOCKET_UNIX_STREAM };

enum sb_socket_kind sb_tracee_socket_kind(const struct sb_tracee_file *file);

/* These three need pidfd_getfd, which Docker allows only with CAP_SYS_PTRACE, and return false
 * without it. A pseudo-terminal can be read regardless. */
bool sb_tracee_socket_option(const struct sb_tracee_file *file, int name, size_t size_bytes,
                             void *out);
bool sb_tracee_socket_has_failed(const struct sb_tracee_file *file);
bool sb_tracee_terminal_settings(const struct sb_tracee_file *file, struct termios *out);

#endif
