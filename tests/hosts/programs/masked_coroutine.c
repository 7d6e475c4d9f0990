/* A coroutine blocks every signal through its context, then waits for one in two ways. */
#include "host.h"

#include <poll.h>
#include <ucontext.h>

enum { STACK_BYTES = 1 << 16 };

FRAME static void coroutine(void)
{
    const struct timespec no_time = { 0 };
    sigset_t everything, nothing;

    sigfillset(&everything);
    sigemptyset(&nothing);
    spent("coroutine;hot", hot(100));
    CHECK(sigtimedwait(&everything, NULL, &no_time) == -1 && errno == EAGAIN);
    spent("coroutine;hot", hot(100));
    CHECK(ppoll(NULL, 0, &no_time, &nothing) == 0);
}

FRAME static void warm_up(void)
{
    spent("main;warm_up", burn_ms(50));
}

int main(void)
{
    ucontext_t caller, callee;

    warm_up();
    CHECK(getcontext(&callee) == 0);
    callee.uc_stack = (stack_t){ .ss_sp = guarded_stack(STACK_BYTES), .ss_size = STACK_BYTES };
    callee.uc_link = &caller;
    sigfillset(&callee.uc_sigmask);
    makecontext(&callee, coroutine, 0);
    CHECK(swapcontext(&caller, &callee) == 0);
    return finish();
}
