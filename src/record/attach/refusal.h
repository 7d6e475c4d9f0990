/* Puts into words why a way of looking at a process is refused, and what to change. */
#ifndef SB_RECORD_ATTACH_REFUSAL_H
#define SB_RECORD_ATTACH_REFUSAL_H

#include <stdbool.h>

/* Each stores a sentence for sb_last_error() and returns -error. `pid` is 0 for no process. */
int sb_fail_perf_ring(int error, int pid);
int sb_fail_kernel_frames(int error);
int sb_fail_ptrace(int error, int pid);

/* For /proc/PID/mem and its like, which take the same rights as ptrace. */
int sb_fail_reading(int error, int pid);

/* Fails if Yama keeps this process from reading and tracing its descendants, or other processes. */
int sb_check_yama(bool for_descendants);

bool sb_may_look_into_any_process(void);

#endif
