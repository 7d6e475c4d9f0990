#include "capture/cpu.h"

#include <elf.h>

const char sb_cpu_vdso_clock_name[] = "__vdso_clock_gettime";
const uint16_t sb_cpu_elf_machine = EM_X86_64;
const uint32_t sb_cpu_audit_arch = 0xc0000000 | EM_X86_64;

/* Unwinders know a signal frame by exactly these instructions. The nop keeps the address before
 * them, which they look up first, out of any other function. */
__asm__(".pushsection .text\n"
        "nop\n"
        ".hidden sb_cpu_sigreturn\n"
        ".type sb_cpu_sigreturn, @function\n"
        "sb_cpu_sigreturn: movq $15, %rax\n"
        "syscall\n"
        ".size sb_cpu_sigreturn, . - sb_cpu_sigreturn\n"
        ".popsection");
__attribute__((visibility("hidden"))) void sb_cpu_sigreturn(void);
void (*const sb_cpu_signal_restorer)(void) = sb_cpu_sigreturn;

long sb_cpu_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;

    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

long sb_cpu_swap_signal_stack(const stack_t *stack)
{
    long result = SYS_sigaltstack;

    __asm__ volatile("mov %%rsp, %%rdx\n"
                     "xor %%esp, %%esp\n"
                     "syscall\n"
                     "mov %%rdx, %%rsp"
                     : "+a"(result)
                     : "D"(stack), "S"(0L)
                     : "rcx", "rdx", "r11", "memory", "cc");
    return result;
}

void sb_cpu_copy(void *to, const void *from, size_t bytes)
{
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
}

void sb_cpu_save_registers(const ucontext_t *context, uint64_t out[SB_REG_COUNT])
{
    const greg_t *saved = context->uc_mcontext.gregs;

    out[0] = (uint64_t)saved[REG_RAX];
    out[1] = (uint64_t)saved[REG_RDX];
    out[2] = (uint64_t)saved[REG_RCX];
    out[3] = (uint64_t)saved[REG_RBX];
    out[4] = (uint64_t)saved[REG_RSI];
    out[5] = (uint64_t)saved[REG_RDI];
    out[SB_REG_FP] = (uint64_t)saved[REG_RBP];
    out[SB_REG_SP] = (uint64_t)saved[REG_RSP];
    for (int i = 0; i < 8; i++)
        out[8 + i] = (uint64_t)saved[REG_R8 + i];
    out[SB_REG_PC] = (uint64_t)saved[REG_RIP];
}

uintptr_t sb_cpu_stack_pointer(const ucontext_t *context)
{
    return (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
}

uintptr_t sb_cpu_thread_pointer(void)
{
    uintptr_t pointer;

    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}
