#include "wrappers/wrappers.h"

static long (*_Atomic next_syscall)(long, long, long, long, long, long, long);

void sb_prepare_next_syscall(void)
{
    next_syscall = dlsym(RTLD_NEXT, "syscall");
}

long sb_next_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (!next_syscall)
        sb_prepare_next_syscall();
    return next_syscall(number, a, b, c, d, e, f);
}
