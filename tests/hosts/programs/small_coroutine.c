/* A coroutine works on a 4 KiB stack that is mostly used. */
#include "host.h"

#include <ucontext.h>

enum { STACK_BYTES = 4096 };

static double used_ms;

FRAME static void coroutine(void)
{
    volatile char locals[STACK_BYTES - 1024];

    locals[0] = 0;
    used_ms = hot(250) + locals[0];
}

int main(void)
{
    ucontext_t caller, callee;

    CHECK(getcontext(&callee) == 0);
    callee.uc_stack = (stack_t){ .ss_sp = guarded_stack(STACK_BYTES), .ss_size = STACK_BYTES };
    callee.uc_link = &caller;
    makecontext(&callee, coroutine, 0);
    CHECK(swapcontext(&caller, &callee) == 0);
    spent("coroutine;hot", used_ms);
    return finish();
}
