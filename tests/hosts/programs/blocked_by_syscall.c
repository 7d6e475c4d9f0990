/* Blocks every signal behind the C library's back, as runtimes with their own system calls do. */
#include "bare_syscall.h"
#include "host.h"

#include <stdint.h>

FRAME static void while_blocked(void)
{
    spent("main;while_blocked", burn_ms(150));
}

int main(void)
{
    uint64_t everything = UINT64_MAX, before = 0;

    spent("main;hot", hot(100));
    CHECK(bare_syscall(SYS_rt_sigprocmask, SIG_SETMASK, (long)&everything, (long)&before,
                       sizeof before) == 0);
    out_of_reach("main;while_blocked", "[no clock signal]");
    while_blocked();
    CHECK(bare_syscall(SYS_rt_sigprocmask, SIG_SETMASK, (long)&before, 0, sizeof before) == 0);
    spent("main;hot", hot(100));
    return finish();
}
