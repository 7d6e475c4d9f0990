/* Tells a transfer that a stop has cut short from one that is short by nature. */
#ifndef SB_RECORD_OUTSIDE_PTRACE_TRANSFER_H
#define SB_RECORD_OUTSIDE_PTRACE_TRANSFER_H

#include "record/outside/ptrace_cpu.h"

/* If the call moved fewer bytes than it would have undisturbed, changes its arguments to ask for
 * the rest and returns true. */
bool sb_transfer_skip_done_part(int pid, uint32_t tid, struct sb_ptrace_call *call);

#endif
