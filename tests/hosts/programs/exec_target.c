/* Linked statically, so no profiler is loaded into it. It must inherit nothing from one. */
#include "host.h"

#include <stdint.h>
#include <sys/syscall.h>

int main(void)
{
    uint64_t blocked, pending;
    stack_t stack;

    CHECK(syscall(SYS_rt_sigprocmask, SIG_SETMASK, NULL, &blocked, sizeof blocked) == 0);
    CHECK(syscall(SYS_rt_sigpending, &pending, sizeof pending) == 0);
    CHECK(blocked == UINT64_C(1) << (SIGUSR1 - 1) && pending == 0);
    CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_flags == SS_DISABLE);
    burn_ms(1.5);
    return 0;
}
