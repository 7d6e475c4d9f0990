/* Handles every signal there is and counts deliveries; then ignores them all; then resets them. */
#include "host.h"

enum { RAISES = 100 };

static volatile sig_atomic_t deliveries[NSIG];

static void count(int number)
{
    deliveries[number]++;
}

static bool can_be_handled(int number)
{
    return number != SIGKILL && number != SIGSTOP && (number <= SIGSYS || number >= SIGRTMIN);
}

static void replace_all(void (*expected)(int), void (*handler)(int))
{
    for (int number = 1; number < NSIG; number++) {
        void (*previous)(int) = signal(number, handler);

        /* The process that started this one may have left some ignored. */
        if (can_be_handled(number))
            CHECK(previous == expected || (expected == SIG_DFL && previous == SIG_IGN));
    }
}

int main(void)
{
    spent("main;hot", hot(30));
    replace_all(SIG_DFL, count);
    for (int i = 0; i < RAISES; i++) {
        spent("main;hot", hot(1));
        for (int number = 1; number < NSIG; number++)
            CHECK(!can_be_handled(number) || raise(number) == 0);
    }
    for (int number = 1; number < NSIG; number++)
        CHECK(deliveries[number] == (can_be_handled(number) ? RAISES : 0));
    replace_all(count, SIG_IGN);
    spent("main;hot", hot(100));
    replace_all(SIG_IGN, SIG_DFL);
    spent("main;hot", hot(100));
    return finish();
}
