/* What differs between CPUs in a thread that ptrace has stopped. */
#ifndef SB_RECORD_PTRACE_CPU_H
#define SB_RECORD_PTRACE_CPU_H

#include "capture/snapshot.h"

#include <sys/user.h>

/* The system call that a stopped thread is leaving. */
struct sb_ptrace_call {
    long number;
    uint64_t arguments[6];
    int64_t result;
};

/* Whether a call that a stop has cut short can be resumed on this CPU. */
extern const bool sb_ptrace_cpu_mends_calls;

/* The instruction that makes a system call. */
extern const struct sb_ptrace_instruction {
    unsigned char bytes[4];
    size_t size_bytes;
} sb_ptrace_cpu_call_instruction;

void sb_ptrace_cpu_get_registers(const struct user_regs_struct *state, struct sb_registers *out);

/* What thread `tid` was running when it was told to stop. */
enum sb_cpu_mode sb_ptrace_cpu_mode(const struct user_regs_struct *state, uint32_t tid);

/* 0 where it is not among these registers. */
uint64_t sb_ptrace_cpu_thread_pointer(const struct user_regs_struct *state);

/* Returns false if the thread was stopped outside a call, or if this CPU does not tell. */
bool sb_ptrace_cpu_get_call(const struct user_regs_struct *state, struct sb_ptrace_call *out);

void sb_ptrace_cpu_set_result(struct user_regs_struct *state, int64_t result);

/* Makes a thread that is leaving a call go back and make this one instead. */
void sb_ptrace_cpu_call_again(struct user_regs_struct *state, const struct sb_ptrace_call *call);

#endif
