/* A function traps on its first instruction and the handler works, on an alternate stack if there
 * is an argument. Then it jumps out. */
#include "host.h"

#include <setjmp.h>

static sigjmp_buf recovery;

FRAME static void trapping(void)
{
    __builtin_trap();
}

FRAME static void on_trap(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
    spent("main;trapping;on_trap;hot", hot(125));
    siglongjmp(recovery, 1);
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        use_alternate_stack(1 << 16);
    handle(SIGILL, on_trap, SA_ONSTACK);
    handle(SIGTRAP, on_trap, SA_ONSTACK);
    if (!sigsetjmp(recovery, 1))
        trapping();
    if (!sigsetjmp(recovery, 1))
        trapping();
    return finish();
}
