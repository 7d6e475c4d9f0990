/* Resets every handler with syscall(), which reaches the signals that the C library guards. */
#include "host.h"

#include <stdint.h>
#include <sys/syscall.h>

int main(void)
{
    static const uint64_t default_action[4];

    spent("main;hot", hot(100));
    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, default_action, NULL, sizeof(uint64_t));
    spent("main;hot", hot(150));
    return finish();
}
