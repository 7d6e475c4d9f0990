/* Whether this kernel and this program can be sampled by signals without harm. */
#ifndef SB_CAPTURE_SAFETY_H
#define SB_CAPTURE_SAFETY_H

#include "capture/protocol.h"

bool sb_has_sanitizer(void);

/* Whether the release is at least this one. */
bool sb_kernel_is_at_least(unsigned major, unsigned minor);

/* Whether every kernel of this release runs CPU timers as the thread returns to user mode. Others
 * signal from the interrupt, which can fail a system call with EINTR or outlive an exec. */
bool sb_kernel_is_known(void);

/* The same for any kernel: an unknown one is tried, on the calling thread, for up to 0.1 s. */
bool sb_kernel_timers_are_safe(void);

/* The sb_perf_signal bits that are safe on this kernel. */
uint8_t sb_kernel_perf_signals(void);

/* An emulator, such as qemu-user or Valgrind, stands between the program and the kernel. */
bool sb_is_emulated(char *const environment[]);

/* Whether a debugger or another tracer has this process. */
bool sb_is_traced(void);

/* It has a loader, and so gets what is preloaded, but its threads are not libc's. Position-
 * independent Go programs are such. */
bool sb_program_needs_no_library(void);

/* The sb_own_call bits of what the executable does with instructions of its own, past every
 * wrapper. It could give our signals their deadly default, take our stack, or forbid our calls.
 * `known` may be NULL; it spares searching an executable twice. */
unsigned sb_program_own_calls(_Atomic uint64_t known[SB_KNOWN_PROGRAMS]);

/* Whether the process has a limit on its address space of which `size_bytes` is a fair part. */
bool sb_is_much_of_address_limit(size_t size_bytes, uint64_t limit_bytes);
uint64_t sb_address_limit_bytes(void);

#endif
