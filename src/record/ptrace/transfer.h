/* Tells a transfer that a stop has cut short from one that is short by nature, and works out the
 * calls that move the rest. */
#ifndef SB_RECORD_PTRACE_TRANSFER_H
#define SB_RECORD_PTRACE_TRANSFER_H

#include "record/ptrace/cpu.h"

/* A call that goes on where another left off. */
struct sb_transfer_step {
    struct sb_ptrace_call call;
    uint64_t size_bytes;
};

/* `whole` is the program's call, with the bytes moved so far as its result. Returns false if it
 * would have moved no more undisturbed. */
bool sb_transfer_next_step(int pid, uint32_t tid, const struct sb_ptrace_call *whole,
                           struct sb_transfer_step *out);

#endif
