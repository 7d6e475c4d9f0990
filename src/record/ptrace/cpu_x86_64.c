#include "record/ptrace/cpu.h"

const bool sb_ptrace_cpu_mends_calls = true;

void sb_ptrace_cpu_get_registers(const struct user_regs_struct *state, struct sb_registers *out)
{
    *out = (struct sb_registers){
        .value = { state->rax, state->rdx, state->rcx, state->rbx, state->rsi, state->rdi,
                   state->rbp, state->rsp, state->r8, state->r9, state->r10, state->r11, state->r12,
                   state->r13, state->r14, state->r15, state->rip },
        .known = SB_REG_ALL,
    };
}

bool sb_ptrace_cpu_get_call(const struct user_regs_struct *state, struct sb_ptrace_call *out)
{
    *out = (struct sb_ptrace_call){
        .number = (long)state->orig_rax,
        .arguments = { state->rdi, state->rsi, state->rdx, state->r10, state->r8, state->r9 },
        .result = (int64_t)state->rax,
    };
    return out->number >= 0;
}

void sb_ptrace_cpu_set_result(struct user_regs_struct *state, int64_t result)
{
    state->rax = (uint64_t)result;
}

void sb_ptrace_cpu_call_again(struct user_regs_struct *state, const struct sb_ptrace_call *call)
{
    enum { SYSCALL_INSTRUCTION_BYTES = 2 };

    state->rip -= SYSCALL_INSTRUCTION_BYTES;
    state->rax = (uint64_t)call->number;
    state->rdi = call->arguments[0];
    state->rsi = call->arguments[1];
    state->rdx = call->arguments[2];
    state->r10 = call->arguments[3];
    state->r8 = call->arguments[4];
    state->r9 = call->arguments[5];
}
