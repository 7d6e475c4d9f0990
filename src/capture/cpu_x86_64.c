#include "capture/cpu.h"

#include "base/array.h"

#include <elf.h>
#include <emmintrin.h>
#include <sys/prctl.h>

enum {
    KERNEL_CONTEXT_BYTES = 304,
    READ_FS = 0x1003,
    FLAG_TRAP = 1 << 8,
    FLAG_DIRECTION = 1 << 10,
    FLAG_RESUME = 1 << 16,
    FLAG_ALIGNMENT_CHECK = 1 << 18,
    USER_CODE_SEGMENT = 0x33,
    CALL_SETUP_BYTES = 128,
};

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

void sb_cpu_copy(void *to, const void *from, size_t bytes)
{
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
}

void sb_cpu_abandon_copy(ucontext_t *context)
{
    context->uc_mcontext.gregs[REG_RCX] = 0;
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

uintptr_t sb_cpu_untrusted_thread_pointer(void)
{
    uintptr_t pointer = 0;

    SB_SYSCALL(SYS_arch_prctl, READ_FS, &pointer);
    return pointer;
}

enum sb_cpu_mode sb_cpu_kernel_entry(const ucontext_t *context)
{
    const greg_t *saved = context->uc_mcontext.gregs;

    return sb_cpu_entry_of((uint64_t)saved[REG_RIP], (uint64_t)saved[REG_RCX],
                           (uint64_t)saved[REG_EFL]);
}

uintptr_t sb_cpu_program_counter(const ucontext_t *context)
{
    return (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
}

__asm__(".pushsection .text\n"
        ".globl sb_cpu_save_caller\n"
        ".hidden sb_cpu_save_caller\n"
        ".type sb_cpu_save_caller, @function\n"
        "sb_cpu_save_caller: .cfi_startproc\n"
        "mov %rbx, 3*8(%rdi)\n"
        "mov %rbp, 6*8(%rdi)\n"
        "lea 8(%rsp), %rax\n"
        "mov %rax, 7*8(%rdi)\n"
        ".irp n, 12, 13, 14, 15\n"
        "mov %r\\n, \\n*8(%rdi)\n"
        ".endr\n"
        "mov (%rsp), %rax\n"
        "mov %rax, 16*8(%rdi)\n"
        "ret\n"
        ".cfi_endproc\n"

        ".globl sb_cpu_call_on_stack\n"
        ".hidden sb_cpu_call_on_stack\n"
        ".type sb_cpu_call_on_stack, @function\n"
        "sb_cpu_call_on_stack: push %rbp\n"
        "mov %rsp, %rbp\n"
        "mov %r8, %rsp\n"
        "call *%rcx\n"
        "leave\n"
        "ret\n"
        ".size sb_cpu_save_caller, . - sb_cpu_save_caller\n"
        ".popsection");

void sb_cpu_enter_handler(const ucontext_t *context)
{
    if (context->uc_mcontext.gregs[REG_EFL] & FLAG_ALIGNMENT_CHECK)
        __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() &
                                       ~(uint64_t)FLAG_ALIGNMENT_CHECK);
}

const ucontext_t *sb_cpu_handler_context(const ucontext_t *context, int *out_number)
{
    const greg_t *saved = context->uc_mcontext.gregs;
    uintptr_t outer = (uintptr_t)saved[REG_RSP] + 8;

    *out_number = (int)saved[REG_RDI];
    return saved[REG_RAX] == 0 && (uintptr_t)saved[REG_RDX] == outer &&
                   (uintptr_t)saved[REG_RSI] == outer + KERNEL_CONTEXT_BYTES
               ? (const ucontext_t *)outer
               : NULL;
}

uintptr_t sb_cpu_signal_frame(const siginfo_t *info, const ucontext_t *context)
{
    (void)info;
    return (uintptr_t)context - 8;
}

bool sb_cpu_is_kernel_entry(const void *cfa, const siginfo_t *info, const ucontext_t *context)
{
    (void)info;
    return cfa == context;
}

void sb_cpu_enter_on_copy(siginfo_t *info, ucontext_t *context, uintptr_t frame_end, intptr_t shift,
                          uintptr_t handler, int number, uintptr_t return_address)
{
    ucontext_t *copy = (ucontext_t *)((char *)context + shift);
    greg_t *saved = context->uc_mcontext.gregs;

    (void)frame_end, (void)return_address;
    if (copy->uc_mcontext.fpregs)
        copy->uc_mcontext.fpregs = (void *)((char *)copy->uc_mcontext.fpregs + shift);
    /* The kernel then resets the floating-point state, as it does for any handler. */
    context->uc_mcontext.fpregs = NULL;
    saved[REG_RIP] = (greg_t)handler;
    saved[REG_RSP] = (greg_t)copy - 8;
    saved[REG_RDI] = number;
    saved[REG_RSI] = (greg_t)info + shift;
    saved[REG_RDX] = (greg_t)copy;
    saved[REG_RAX] = 0;
    saved[REG_EFL] &= ~(greg_t)(FLAG_TRAP | FLAG_DIRECTION | FLAG_RESUME);
    saved[REG_CSGSFS] = (saved[REG_CSGSFS] & ~(greg_t)UINT16_MAX) | USER_CODE_SEGMENT;
}

bool sb_cpu_has_shadow_stack(void)
{
    uint64_t pointer = 0;

    /* rdsspq, which does nothing where there is none. */
    __asm__ volatile(".byte 0xf3, 0x48, 0x0f, 0x1e, 0xc8" : "+a"(pointer));
    return pointer != 0;
}

/* The call needs its number, 13, and the size of a mask, 8, which goes in r10. */
static bool sets_up_sigaction(const unsigned char *start, const unsigned char *end)
{
    bool has_number = false, has_size = false, sets_r10 = false;

    for (const unsigned char *at = start; at + 4 <= end; at++) {
        bool is_small_constant = at[1] == 0 && at[2] == 0 && at[3] == 0;
        bool moves = (at[0] & 0xf8) == 0x48 || (at[0] & 0xf8) == 0x40;

        has_number |= is_small_constant && at[0] == SYS_rt_sigaction;
        has_size |= is_small_constant && at[0] == sizeof(uint64_t);
        sets_r10 |=
            (at[0] == 0x41 && at[1] == 0xba) ||
            (moves && (at[0] & 1) && (at[1] == 0x89 || at[1] == 0xc7) && (at[2] & 0xc7) == 0xc2) ||
            (moves && (at[0] & 4) && at[1] == 0x8b && (at[2] & 0x38) == 0x10);
    }
    return has_number && has_size && sets_r10;
}

static bool moves_to_register(const unsigned char *start, const unsigned char *end, unsigned value)
{
    for (const unsigned char *at = start + 2; at + 4 <= end; at++)
        if (at[0] == value % 256 && at[1] == value / 256 && at[2] == 0 && at[3] == 0 &&
            ((at[-1] & 0xf8) == 0xb8 || (at[-2] == 0xc7 && (at[-1] & 0xf8) == 0xc0)))
            return true;
    return false;
}

static unsigned identify_call(const unsigned char *start, const unsigned char *call)
{
    bool sets_filter = moves_to_register(start, call, SYS_seccomp) ||
                       (moves_to_register(start, call, SYS_prctl) &&
                        moves_to_register(start, call, PR_SET_SECCOMP));

    return (sets_up_sigaction(start, call) ? SB_CALLS_SIGACTION : 0U) |
           (moves_to_register(start, call, SYS_sigaltstack) ? SB_CALLS_SIGALTSTACK : 0U) |
           (moves_to_register(start, call, SYS_io_uring_enter) ? SB_CALLS_IO_URING : 0U) |
           (sets_filter ? SB_CALLS_SECCOMP : 0U);
}

unsigned sb_cpu_find_own_calls(const unsigned char *code, size_t size_bytes)
{
    const __m128i first = _mm_set1_epi8(0x0f), second = _mm_set1_epi8(0x05);
    unsigned calls = 0;

    for (size_t at = 0; size_bytes > sizeof first && at < size_bytes; at += sizeof first) {
        const unsigned char *block = code + SB_MIN(at, size_bytes - sizeof first - 1);
        __m128i pairs =
            _mm_and_si128(_mm_cmpeq_epi8(_mm_loadu_si128((const void *)block), first),
                          _mm_cmpeq_epi8(_mm_loadu_si128((const void *)(block + 1)), second));

        for (unsigned found = (unsigned)_mm_movemask_epi8(pairs); found; found &= found - 1) {
            const unsigned char *call = block + __builtin_ctz(found);

            calls |= identify_call(call - SB_MIN(call - code, CALL_SETUP_BYTES), call);
        }
    }
    return calls;
}
