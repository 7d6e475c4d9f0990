/* The same amount of work is done by one thread, and then spread over several. */
#include "host.h"

FRAME static void *parallel(void *unused)
{
    spent("parallel;hot", hot(sized(50, 1000)));
    return unused;
}

int main(void)
{
    spent("main;hot", hot(4 * sized(50, 1000)));
    run_threads(4, parallel);
    return finish();
}
