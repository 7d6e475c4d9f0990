#include "record/ptrace/cpu.h"

#include <string.h>
#include <sys/ptrace.h>

/* A call's result replaces its first argument in x0. The kernel keeps the argument, but shows it to
 * no tracer, so the call cannot be made again. */
const bool sb_ptrace_cpu_mends_calls = false;
const struct sb_ptrace_instruction sb_ptrace_cpu_call_instruction = { { 0x01, 0, 0, 0xd4 }, 4 };

void sb_ptrace_cpu_get_registers(const struct user_regs_struct *state, struct sb_registers *out)
{
    memcpy(out->value, state->regs, sizeof state->regs);
    out->value[SB_REG_SP] = state->sp;
    out->value[SB_REG_PC] = state->pc;
    out->known = SB_REG_ALL;
}

/* A fault leaves no trace. */
enum sb_cpu_mode sb_ptrace_cpu_mode(const struct user_regs_struct *state, uint32_t tid)
{
    long code = ptrace(PTRACE_PEEKTEXT, (int)tid, (void *)(state->pc - 4), NULL);

    return memcmp(&code, sb_ptrace_cpu_call_instruction.bytes, 4) ? SB_MODE_USER
                                                                  : SB_MODE_SYSTEM_CALL;
}

uint64_t sb_ptrace_cpu_thread_pointer(const struct user_regs_struct *state)
{
    (void)state;
    return 0;
}

bool sb_ptrace_cpu_get_call(const struct user_regs_struct *state, struct sb_ptrace_call *out)
{
    (void)state;
    (void)out;
    return false;
}

void sb_ptrace_cpu_set_result(struct user_regs_struct *state, int64_t result)
{
    state->regs[0] = (uint64_t)result;
}

void sb_ptrace_cpu_call_again(struct user_regs_struct *state, const struct sb_ptrace_call *call)
{
    state->pc -= sb_ptrace_cpu_call_instruction.size_bytes;
    memcpy(state->regs, call->arguments, sizeof call->arguments);
    state->regs[8] = (uint64_t)call->number;
}
