#include "record/ptrace/cpu.h"

#include "capture/cpu.h"

#include <sys/ptrace.h>

const bool sb_ptrace_cpu_mends_calls = true;
const struct sb_ptrace_instruction sb_ptrace_cpu_call_instruction = { { 0x0f, 0x05 }, 2 };

void sb_ptrace_cpu_get_registers(const struct user_regs_struct *state, struct sb_registers *out)
{
    *out = (struct sb_registers){
        .value = { state->rax, state->rdx, state->rcx, state->rbx, state->rsi, state->rdi,
                   state->rbp, state->rsp, state->r8, state->r9, state->r10, state->r11, state->r12,
                   state->r13, state->r14, state->r15, state->rip },
        .known = SB_REG_ALL,
    };
}

enum sb_cpu_mode sb_ptrace_cpu_mode(const struct user_regs_struct *state, uint32_t tid)
{
    enum { REPEAT_PREFIX = 0xf2, REPEAT_PREFIX_MASK = 0xfe };

    if ((long)state->orig_rax >= 0)
        return SB_MODE_SYSTEM_CALL;
    if (sb_cpu_entry_of(state->rip, state->rcx, state->eflags) != SB_MODE_PAGE_FAULT)
        return SB_MODE_USER;
    long code = ptrace(PTRACE_PEEKTEXT, (pid_t)tid, (void *)state->rip, NULL);

    return (code & REPEAT_PREFIX_MASK) == REPEAT_PREFIX ? SB_MODE_USER : SB_MODE_PAGE_FAULT;
}

uint64_t sb_ptrace_cpu_thread_pointer(const struct user_regs_struct *state)
{
    return state->fs_base;
}

bool sb_ptrace_cpu_get_call(const struct user_regs_struct *state, struct sb_ptrace_call *out)
{
    *out = (struct sb_ptrace_call){
        .number = (long)state->orig_rax,
        .arguments = { state->rdi, state->rsi, state->rdx, state->r10, state->r8, state->r9 },
        .result = (int64_t)state->rax,
    };
    /* The instruction leaves its end in rcx. That rules out a call which is about to restart, and
     * `int 0x80`, whose numbers mean other calls. */
    return out->number >= 0 && state->rcx == state->rip;
}

void sb_ptrace_cpu_set_result(struct user_regs_struct *state, int64_t result)
{
    state->rax = (uint64_t)result;
}

void sb_ptrace_cpu_call_again(struct user_regs_struct *state, const struct sb_ptrace_call *call)
{
    state->rip -= sb_ptrace_cpu_call_instruction.size_bytes;
    state->rax = (uint64_t)call->number;
    state->rdi = call->arguments[0];
    state->rsi = call->arguments[1];
    state->rdx = call->arguments[2];
    state->r10 = call->arguments[3];
    state->r8 = call->arguments[4];
    state->r9 = call->arguments[5];
}
