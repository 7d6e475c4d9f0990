/* Half of the work is on the main thread, and half on threads that each live for MILLISECONDS. */
#include "host.h"

static double request_ms;

FRAME static void *request(void *unused)
{
    spent("request;hot", hot(about(request_ms)));
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    request_ms = atof(argv[1]);
    while (thread_cpu_ms() < sized(150, 3000)) {
        run_threads(1, request);
        spent("main;hot", hot(about(request_ms)));
    }
    return finish();
}
