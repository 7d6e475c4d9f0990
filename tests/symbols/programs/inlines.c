/* A three-level chain of inlined calls, a cold part, and a large function that is never used. */
#include "burn.h"

#include <stdlib.h>

static volatile unsigned sink;

INLINED void innermost(unsigned value)
{
    sink += value * 3; /* innermost's line */
}

INLINED void middle(unsigned value)
{
    if (__builtin_expect(value == 0xffffffff, 0))
        abort();
    innermost(value);
    sink ^= value;
}

INLINED void outer(unsigned rounds)
{
    for (unsigned i = 0; i < rounds; i++)
        middle(i + sink % 2);
}

FRAME void hot(void)
{
    outer(100000);
}

#define TEN(code) code code code code code code code code code code

/* Once discarded, it seems to cover the first kilobytes of the file, where real code is. */
void unused(void)
{
    TEN(TEN(innermost(sink); __asm__ volatile(".skip 64");))
}

int main(int argc, char **argv)
{
    repeat_for(argc > 1 ? atof(argv[1]) : 0, hot);
    return 0;
}
