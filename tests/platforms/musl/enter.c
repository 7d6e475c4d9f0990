/* Usage: enter AGENT PROGRAM [ARG]...
 * Run under a glibc recorder, it starts a musl program with a musl agent in place of glibc's. */
#include "capture/cpu.h"

#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc > 2 && setenv("LD_PRELOAD", argv[1], 1) == 0)
        SB_SYSCALL(SYS_execve, argv[2], argv + 2, environ); /* around the agent's wrapper */
    return 127;
}
