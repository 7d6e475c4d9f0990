/* The waits that do not survive a signal, even one that the program ignores. */
#ifndef SB_RECORD_PTRACE_WAITS_H
#define SB_RECORD_PTRACE_WAITS_H

#include "record/ptrace/tracee.h"

#define SB_WAIT_UNLIMITED UINT64_MAX
#define SB_WAIT_LIMIT_UNKNOWN (UINT64_MAX - 1)

struct sb_waiting_call {
    bool is_fragile;   /* a signal may make it fail with EINTR, or return part of its work */
    uint64_t limit_ns; /* its timeout, which starts over when the call is made again */
    int64_t result_at_limit;
};

struct sb_waiting_call sb_wait_describe(struct sb_tracee tracee, const struct sb_ptrace_call *call);

#endif
