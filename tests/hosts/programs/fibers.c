/* Fibers on junk-filled stacks between guard pages switch constantly and move between threads. */
#include "host.h"

#include <ucontext.h>

enum { FIBERS = 1000, STACK_BYTES = 32768 };

static ucontext_t fibers[FIBERS], scheduler;
static int current;

FRAME static void fiber(void)
{
    for (;;) {
        spin(150000);
        CHECK(swapcontext(&fibers[current], &scheduler) == 0);
    }
}

static void resume_next(void)
{
    current = (current + 1) % FIBERS;
    CHECK(swapcontext(&scheduler, &fibers[current]) == 0);
}

static void *carrier(void *unused)
{
    spent("fiber", repeat_for(sized(130, 2000), resume_next));
    return unused;
}

static void create_fiber(ucontext_t *context)
{
    CHECK(getcontext(context) == 0);
    context->uc_stack = (stack_t){ .ss_sp = guarded_stack(STACK_BYTES), .ss_size = STACK_BYTES };
    makecontext(context, fiber, 0);
}

/* Stacks mapped after a thread's own lie just below it. */
static void *creator(void *unused)
{
    for (int i = 0; i < FIBERS; i++)
        create_fiber(&fibers[i]);
    return carrier(unused);
}

int main(void)
{
    run_threads(1, creator);
    carrier(NULL);
    run_threads(1, carrier);
    return finish();
}
