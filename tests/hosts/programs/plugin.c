/* A library to load and unload. -DWORK names its function and -DFRAME_BYTES sizes that frame. */
#include "burn.h"

#ifndef WORK
#define WORK work
#define FRAME_BYTES 100
#endif

__thread volatile int calls;

FRAME static double WORK(double ms)
{
    volatile char locals[FRAME_BYTES];

    locals[0] = 0;
    calls++;
    return burn_ms(ms) + locals[0];
}

double (*const plugin_work)(double ms) = WORK;
