#include "capture/cpu.h"

#include <elf.h>

const char sb_cpu_vdso_clock_name[] = "__kernel_clock_gettime";
const uint16_t sb_cpu_elf_machine = EM_AARCH64;
const uint32_t sb_cpu_audit_arch = 0xc0000000 | EM_AARCH64;
void (*const sb_cpu_signal_restorer)(void) = NULL;

long sb_cpu_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;

    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}

long sb_cpu_swap_signal_stack(const stack_t *stack)
{
    register long x8 __asm__("x8") = SYS_sigaltstack;
    register long x0 __asm__("x0") = (long)stack;
    register long x1 __asm__("x1") = 0;

    __asm__ volatile("mov x9, sp\n"
                     "mov sp, x1\n"
                     "svc 0\n"
                     "mov sp, x9"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1)
                     : "x9", "memory");
    return x0;
}

void sb_cpu_copy(void *to, const void *from, size_t bytes)
{
    unsigned char *next_to = to;
    const unsigned char *next_from = from;

    for (; bytes >= 32; bytes -= 32)
        __asm__ volatile("ldp q0, q1, [%1], #32\n"
                         "stp q0, q1, [%0], #32"
                         : "+r"(next_to), "+r"(next_from)
                         :
                         : "v0", "v1", "memory");
    for (; bytes; bytes--)
        *(volatile unsigned char *)next_to++ = *next_from++;
}

void sb_cpu_save_registers(const ucontext_t *context, uint64_t out[SB_REG_COUNT])
{
    sb_cpu_copy(out, context->uc_mcontext.regs, 31 * sizeof *out);
    out[SB_REG_SP] = context->uc_mcontext.sp;
    out[SB_REG_PC] = context->uc_mcontext.pc;
}

uintptr_t sb_cpu_stack_pointer(const ucontext_t *context)
{
    return context->uc_mcontext.sp;
}

uintptr_t sb_cpu_thread_pointer(void)
{
    return (uintptr_t)__builtin_thread_pointer();
}
