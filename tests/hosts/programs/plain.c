/* Nothing awkward: for trying awkward builds and surroundings. */
#include "host.h"

FRAME static void *worker(void *unused)
{
    spent("worker;hot", hot(120));
    return unused;
}

int main(void)
{
    run_threads(1, worker);
    spent("main;hot", hot(120));
    return finish();
}
