/* Works below a large array, below thousands of frames, and below alloca. */
#include "host.h"

#include <alloca.h>

FRAME static double large_frame(void)
{
    volatile char locals[256 << 10];

    locals[0] = 0;
    return hot(120) + locals[0];
}

FRAME static double recursive(int depth)
{
    return depth ? recursive(depth - 1) : hot(120);
}

FRAME static double with_alloca(size_t bytes)
{
    volatile char *block = alloca(bytes);

    block[0] = 0;
    return hot(120) + block[0];
}

FRAME static void *on_thread(void *unused)
{
    spent("on_thread;recursive;hot", recursive(5000));
    return unused;
}

int main(void)
{
    spent("main;large_frame;hot", large_frame());
    spent("main;with_alloca;hot", with_alloca(700000));
    run_threads(1, on_thread);
    return finish();
}
