/* Much of the work is done by threads that each live for less than a millisecond. */
#include "host.h"

FRAME static void *brief(void *unused)
{
    spent("brief;hot", hot(about(0.5)));
    return unused;
}

int main(void)
{
    for (int i = 0; i < sized(1000, 10000); i++)
        run_threads(1, brief);
    spent("main;hot", hot(sized(100, 5000)));
    return finish();
}
