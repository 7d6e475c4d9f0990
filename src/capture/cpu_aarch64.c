#include "capture/cpu.h"

#include "capture/stack_copy.h"

#include <elf.h>
#include <sys/prctl.h>

enum {
    FRAME_RECORD_BYTES = 16,
    EXTRA_CONTEXT = 0x45585401,
    BRANCH_TYPE = 3 << 10,
    CALL_SETUP_INSTRUCTIONS = 16,
    MOVE_CONSTANT = 0x52800000,
    NUMBER_REGISTER = 8,
};

/* One of those that follow the general registers in a context. */
struct context_record {
    uint32_t kind, size_bytes;
    uint64_t address; /* in an EXTRA_CONTEXT, where the records go on */
};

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

/* It has no frame, so it can return from any of its instructions. */
__asm__(".pushsection .text\n"
        ".balign 4\n"
        ".globl sb_cpu_copy\n"
        ".hidden sb_cpu_copy\n"
        ".type sb_cpu_copy, %function\n"
        "sb_cpu_copy: .cfi_startproc\n"
        "1: cmp x2, 32\n"
        "b.lo 2f\n"
        "ldp q0, q1, [x1], 32\n"
        "stp q0, q1, [x0], 32\n"
        "sub x2, x2, 32\n"
        "b 1b\n"
        "2: cbz x2, 3f\n"
        "ldrb w3, [x1], 1\n"
        "strb w3, [x0], 1\n"
        "sub x2, x2, 1\n"
        "b 2b\n"
        "3: ret\n"
        ".cfi_endproc\n"
        ".size sb_cpu_copy, . - sb_cpu_copy\n"
        ".popsection");

void sb_cpu_abandon_copy(ucontext_t *context)
{
    context->uc_mcontext.pc = context->uc_mcontext.regs[SB_REG_LR];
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

uintptr_t sb_cpu_untrusted_thread_pointer(void)
{
    return sb_cpu_thread_pointer();
}

/* A fault leaves no trace in the registers, so whatever is no call may be one. */
enum sb_cpu_mode sb_cpu_kernel_entry(const ucontext_t *context)
{
    const uint32_t svc = 0xd4000001;
    uintptr_t pc = context->uc_mcontext.pc;

    for (uintptr_t at = pc - sizeof svc; at <= pc; at += sizeof svc)
        if (at % sizeof svc == 0 && sb_is_readable(at & ~(uintptr_t)7) &&
            *(const uint32_t *)at == svc)
            return SB_MODE_SYSTEM_CALL;
    return SB_MODE_PAGE_FAULT;
}

uintptr_t sb_cpu_program_counter(const ucontext_t *context)
{
    return context->uc_mcontext.pc;
}

__asm__(".pushsection .text\n"
        ".balign 4\n"
        ".globl sb_cpu_save_caller\n"
        ".hidden sb_cpu_save_caller\n"
        ".type sb_cpu_save_caller, %function\n"
        "sb_cpu_save_caller: .cfi_startproc\n"
        ".irp n, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30\n"
        "str x\\n, [x0, \\n*8]\n"
        ".endr\n"
        "mov x1, sp\n"
        "stp x1, x30, [x0, 31*8]\n"
        "ret\n"
        ".cfi_endproc\n"

        ".globl sb_cpu_call_on_stack\n"
        ".hidden sb_cpu_call_on_stack\n"
        ".type sb_cpu_call_on_stack, %function\n"
        "sb_cpu_call_on_stack: stp x29, x30, [sp, -16]!\n"
        "mov x29, sp\n"
        "mov sp, x4\n"
        "blr x3\n"
        "mov sp, x29\n"
        "ldp x29, x30, [sp], 16\n"
        "ret\n"
        ".size sb_cpu_save_caller, . - sb_cpu_save_caller\n"
        ".popsection");

void sb_cpu_enter_handler(const ucontext_t *context)
{
    (void)context;
}

const ucontext_t *sb_cpu_handler_context(const ucontext_t *context, int *out_number)
{
    const mcontext_t *saved = &context->uc_mcontext;

    *out_number = (int)saved->regs[0];
    return saved->regs[1] == saved->sp && saved->regs[2] == saved->sp + sizeof(siginfo_t)
               ? (const ucontext_t *)saved->regs[2]
               : NULL;
}

uintptr_t sb_cpu_signal_frame(const siginfo_t *info, const ucontext_t *context)
{
    (void)context;
    return (uintptr_t)info;
}

bool sb_cpu_is_kernel_entry(const void *cfa, const siginfo_t *info, const ucontext_t *context)
{
    (void)context;
    return cfa == info;
}

void sb_cpu_enter_on_copy(siginfo_t *info, ucontext_t *context, uintptr_t frame_end, intptr_t shift,
                          uintptr_t handler, int number, uintptr_t return_address)
{
    ucontext_t *copy = (ucontext_t *)((char *)context + shift);
    mcontext_t *saved = &context->uc_mcontext;

    for (struct context_record *record = (void *)copy->uc_mcontext.__reserved; record->kind;
         record = (void *)((char *)record + record->size_bytes))
        if (record->kind == EXTRA_CONTEXT)
            record->address += (uint64_t)shift;
    saved->pc = handler;
    saved->sp = saved->regs[1] = (uintptr_t)info + (uintptr_t)shift;
    saved->regs[0] = (uint64_t)number;
    saved->regs[2] = (uintptr_t)copy;
    saved->regs[SB_REG_FP] = frame_end - FRAME_RECORD_BYTES + (uintptr_t)shift;
    saved->regs[SB_REG_LR] = return_address;
    saved->pstate &= ~(uint64_t)BRANCH_TYPE;
}

bool sb_cpu_has_shadow_stack(void)
{
    register uint64_t x16 __asm__("x16") = 1;

    /* chkfeat, which clears the bit if the guarded control stack is on. */
    __asm__ volatile("hint #40" : "+r"(x16));
    return x16 == 0;
}

static bool moves_to(const uint32_t *start, const uint32_t *end, uint32_t target, uint32_t value)
{
    while (start < end && (*start & INT32_MAX) != (MOVE_CONSTANT | value << 5 | target))
        start++;
    return start < end;
}

static unsigned identify_call(const uint32_t *start, const uint32_t *call)
{
    bool sets_filter = moves_to(start, call, NUMBER_REGISTER, SYS_seccomp) ||
                       (moves_to(start, call, NUMBER_REGISTER, SYS_prctl) &&
                        moves_to(start, call, 0, PR_SET_SECCOMP));

    return (moves_to(start, call, NUMBER_REGISTER, SYS_rt_sigaction) ? SB_CALLS_SIGACTION : 0U) |
           (moves_to(start, call, NUMBER_REGISTER, SYS_sigaltstack) ? SB_CALLS_SIGALTSTACK : 0U) |
           (moves_to(start, call, NUMBER_REGISTER, SYS_io_uring_enter) ? SB_CALLS_IO_URING : 0U) |
           (sets_filter ? SB_CALLS_SECCOMP : 0U);
}

unsigned sb_cpu_find_own_calls(const unsigned char *code, size_t size_bytes)
{
    const uint32_t call = 0xd4000001, *words = (const uint32_t *)code;
    unsigned calls = 0;

    for (size_t at = 0; at < size_bytes / sizeof *words; at++)
        if (words[at] == call)
            calls |= identify_call(
                words + (at > CALL_SETUP_INSTRUCTIONS ? at - CALL_SETUP_INSTRUCTIONS : 0),
                words + at);
    return calls;
}
