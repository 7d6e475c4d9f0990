/* The same amount of work is done by one thread, and then spread over several. */
#include "host.h"

FRAME static void *parallel(void *unused)
{
    double start = clock_ms(CLOCK_MONOTONIC), used_ms = hot(sized(50, 1000));

    elapsed("parallel;hot", clock_ms(CLOCK_MONOTONIC) - start);
    spent("parallel;hot", used_ms);
    return unused;
}

int main(void)
{
    spent("main;hot", hot(4 * sized(50, 1000)));
    run_threads(4, parallel);
    return finish();
}
