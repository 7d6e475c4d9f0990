/* The kernel withholds the rights of a setuid, setgid or file-capability program from a thread that
 * is traced when it calls exec. Such a program is exec'd once more, untraced, before it has run. */
#ifndef SB_RECORD_PTRACE_SETUID_H
#define SB_RECORD_PTRACE_SETUID_H

#include <stdbool.h>

/* Requires: the process is stopped at its exec. It is still stopped afterwards, if it lives.
 * Returns whether it will exec again when it is let go. */
bool sb_setuid_arrange_second_exec(int pid);

#endif
