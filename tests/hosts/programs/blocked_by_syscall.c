/* Blocks every signal behind the C library's back, as runtimes with their own system calls do. */
#include "host.h"

#include <stdint.h>
#include <sys/syscall.h>

FRAME static void while_blocked(void)
{
    spent("main;while_blocked", burn_ms(150));
}

int main(void)
{
    uint64_t everything = UINT64_MAX, before;

    spent("main;hot", hot(100));
    CHECK(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &everything, &before, sizeof before) == 0);
    while_blocked();
    CHECK(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before) == 0);
    spent("main;hot", hot(100));
    return finish();
}
