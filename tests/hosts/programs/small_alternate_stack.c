/* Installs the smallest alternate stack that holds its own handler, and expects to keep it. */
#include "host.h"

#include <sys/auxv.h>

static volatile sig_atomic_t handled;

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
    handled++;
}

FRAME static void *worker(void *unused)
{
    size_t bytes = getauxval(AT_MINSIGSTKSZ) + 128;
    stack_t stack;

    CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_flags == SS_DISABLE);
    use_alternate_stack(bytes);
    spent("worker;hot", hot(150));
    CHECK(raise(SIGUSR1) == 0);
    CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_size == bytes);

    stack.ss_flags = SS_DISABLE;
    CHECK(sigaltstack(&stack, NULL) == 0 && munmap(stack.ss_sp, bytes) == 0);
    spent("worker;hot", hot(150));
    return unused;
}

int main(void)
{
    handle(SIGUSR1, on_signal, SA_ONSTACK);
    run_threads(1, worker);
    CHECK(handled == 1);
    return finish();
}
