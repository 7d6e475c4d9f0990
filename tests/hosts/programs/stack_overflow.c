/* Overflows its stack again and again, and recovers from a handler on an alternate stack. */
#include "host.h"

#include <setjmp.h>

static sigjmp_buf recovery;
static volatile bool deeper = true;

static void on_overflow(int number, siginfo_t *info, void *context)
{
    stack_t stack;

    (void)number, (void)info, (void)context;
    CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_flags == SS_ONSTACK);
    spin(20000);
    siglongjmp(recovery, 1);
}

FRAME static void descend(void)
{
    volatile char locals[500];

    locals[0] = 0;
    spin(500);
    if (deeper + locals[0])
        descend();
}

static void overflow(void)
{
    if (!sigsetjmp(recovery, 1))
        descend();
}

FRAME static void *worker(void *unused)
{
    use_alternate_stack(1 << 16);
    spent("descend", repeat_for(sized(300, 3000), overflow));
    return unused;
}

int main(void)
{
    pthread_attr_t attributes;

    handle(SIGSEGV, on_overflow, SA_ONSTACK);
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstacksize(&attributes, 1 << 18) == 0);
    CHECK(pthread_setattr_default_np(&attributes) == 0);
    run_threads(1, worker);
    return finish();
}
