/* An allocator whose first use calls the functions that a preloaded profiler may wrap. */
#include "host.h"
#include "wrapped_malloc.h"

FRAME static void *background(void *unused)
{
    spent("background;hot", hot(150));
    return unused;
}

static pthread_t background_thread;

static void enter_malloc(void)
{
    static bool started;
    struct sigaction action;
    sigset_t mask;

    if (__atomic_exchange_n(&started, true, __ATOMIC_SEQ_CST))
        return;
    CHECK(pthread_sigmask(SIG_SETMASK, NULL, &mask) == 0);
    CHECK(sigaction(SIGUSR1, NULL, &action) == 0);
    background_thread = start_thread(background, NULL);
}

static void leave_malloc(void)
{
}

int main(void)
{
    allocate();
    spent("main;hot", hot(150));
    join(background_thread);
    return finish();
}
