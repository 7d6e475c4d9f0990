/* Two threads work and wait: one for long, and one too often for a look at each wait. */
#include "host.h"

#include <poll.h>

FRAME static double doze(int ms)
{
    double start = clock_ms(CLOCK_MONOTONIC);

    CHECK(poll(NULL, 0, ms) == 0);
    return clock_ms(CLOCK_MONOTONIC) - start;
}

FRAME static void *restless(void *unused)
{
    for (int i = 0; i < sized(30, 500); i++) {
        spent("restless;hot", hot(about(2)));
        elapsed("restless;doze", doze(5));
    }
    return unused;
}

int main(void)
{
    pthread_t thread = start_thread(restless, NULL);

    elapsed("main;doze", doze(150));
    spent("main;hot", hot(100));
    join(thread);
    return finish();
}
