/* What differs between CPUs in the signal handler. Everything here is async-signal-safe. */
#ifndef SB_CAPTURE_CPU_H
#define SB_CAPTURE_CPU_H

#include "capture/snapshot.h"

#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>

/* A system call that passes through no libc wrapper and leaves errno alone.
 * Returns a negative errno on failure. */
#define SB_SYSCALL(...) SB_SYSCALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SB_SYSCALL_PADDED(number, a, b, c, d, e, f, ...) \
    sb_cpu_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
long sb_cpu_syscall(long number, long a, long b, long c, long d, long e, long f);

/* sigaltstack(stack, NULL) from code that runs on the current alternate stack, which the kernel
 * refuses unless SP is elsewhere. Requires: every signal is blocked. */
long sb_cpu_swap_signal_stack(const stack_t *stack);

/* memcpy that no sanitizer or preloaded library can replace. */
void sb_cpu_copy(void *to, const void *from, size_t bytes);

void sb_cpu_save_registers(const ucontext_t *context, uint64_t out[SB_REG_COUNT]);
uintptr_t sb_cpu_stack_pointer(const ucontext_t *context);

/* An address above all frames of a thread that libc started, in the same mapping as its stack. */
uintptr_t sb_cpu_thread_pointer(void);

/* The sa_restorer of a handler installed without libc; NULL where the kernel supplies one. */
extern void (*const sb_cpu_signal_restorer)(void);

extern const char sb_cpu_vdso_clock_name[];
extern const uint16_t sb_cpu_elf_machine;
extern const uint32_t sb_cpu_audit_arch;

#endif
