/* The agent's own wrappers of calls that start, end or limit a process. */
#ifndef SB_AGENT_PROCESS_CALLS_H
#define SB_AGENT_PROCESS_CALLS_H

#include <stdbool.h>

void sb_agent_prepare_process_calls(void);

/* Makes such a call that has come through syscall(), and returns true; or declines. */
bool sb_agent_system_call(long number, const long arguments[5], long *out);

#endif
