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

/* memcpy that no sanitizer or preloaded library can replace. */
void sb_cpu_copy(void *to, const void *from, size_t bytes);

/* The context is that of a fault in sb_cpu_copy(), which will now copy no more. */
void sb_cpu_abandon_copy(ucontext_t *context);

void sb_cpu_save_registers(const ucontext_t *context, uint64_t out[SB_REG_COUNT]);
uintptr_t sb_cpu_stack_pointer(const ucontext_t *context);
uintptr_t sb_cpu_program_counter(const ucontext_t *context);

/* How a thread came into the kernel, if it was there, as far as its saved registers tell. */
enum sb_cpu_mode sb_cpu_kernel_entry(const ucontext_t *context);

#ifndef __x86_64__
#define SB_CPU_MARKS_FAULTS false
#else
#define SB_CPU_MARKS_FAULTS true

/* `syscall` leaves its end in rcx, which a restart does not move back. A fault saves the flags with
 * RF set, and so does an interrupt in the middle of a repeated string instruction. */
static inline enum sb_cpu_mode sb_cpu_entry_of(uint64_t pc, uint64_t rcx, uint64_t flags)
{
    const uint64_t resume_flag = 1 << 16;

    if (flags & resume_flag)
        return SB_MODE_PAGE_FAULT;
    return rcx == pc || rcx == pc + 2 ? SB_MODE_SYSTEM_CALL : SB_MODE_KERNEL;
}
#endif

/* Saves the registers as they will be when this call has returned. */
void sb_cpu_save_caller(uint64_t out[SB_REG_COUNT]);

/* Calls the function with the first three arguments, on the stack that ends at `top`. */
bool sb_cpu_call_on_stack(int number, const siginfo_t *info, ucontext_t *context,
                          bool (*function)(int, const siginfo_t *, ucontext_t *), void *top);

/* In a thread that libc started, an address above all frames, in the same mapping as its stack.
 * The second reads no memory, so any thread may call it, at the cost of a system call. */
uintptr_t sb_cpu_thread_pointer(void);
uintptr_t sb_cpu_untrusted_thread_pointer(void);

/* Turns off what the interrupted code had turned on and our own code cannot run under. */
void sb_cpu_enter_handler(const ucontext_t *context);

/* If the registers look as the kernel leaves them for a handler's first instruction, returns that
 * handler's context, unchecked, and its signal. Otherwise returns NULL. */
const ucontext_t *sb_cpu_handler_context(const ucontext_t *context, int *out_number);

/* The lowest address of the kernel's signal frame. */
uintptr_t sb_cpu_signal_frame(const siginfo_t *info, const ucontext_t *context);

/* Whether a handler with this canonical frame address was entered by the kernel, not called. */
bool sb_cpu_is_kernel_entry(const void *cfa, const siginfo_t *info, const ucontext_t *context);

/* The frame, which ends at `frame_end`, has been copied `shift` bytes away. Mends the copy, and
 * changes `context` so that returning from this signal enters `handler` on the copy. */
void sb_cpu_enter_on_copy(siginfo_t *info, ucontext_t *context, uintptr_t frame_end, intptr_t shift,
                          uintptr_t handler, int number, uintptr_t return_address);

/* A shadow stack would refuse a frame that has moved. */
bool sb_cpu_has_shadow_stack(void);

enum sb_own_call {
    SB_CALLS_SIGACTION = 1,
    SB_CALLS_SIGALTSTACK = 2,
    SB_CALLS_SECCOMP = 4,
    SB_CALLS_IO_URING = 8,
    SB_CALLS_ABOUT_SIGNALS = SB_CALLS_SIGACTION | SB_CALLS_SIGALTSTACK,
};

/* The sb_own_call bits of what this machine code seems to do with instructions of its own. */
unsigned sb_cpu_find_own_calls(const unsigned char *code, size_t size_bytes);

/* The sa_restorer of a handler installed without libc; NULL where the kernel supplies one. */
extern void (*const sb_cpu_signal_restorer)(void);

extern const char sb_cpu_vdso_clock_name[];
extern const uint16_t sb_cpu_elf_machine;
extern const uint32_t sb_cpu_audit_arch;

#endif
