/* A program with a loop, an inlined call, a direct call, a library call and a call by pointer. */
#include <stdlib.h>

static inline unsigned mix(unsigned value)
{
    return value * 31 + (value >> 3); /* MIX */
}

__attribute__((noinline)) unsigned helper(unsigned value)
{
    for (volatile int i = 0; i < 300; i++)
        value++;
    return value;
}

unsigned (*volatile pointer)(unsigned) = helper;

__attribute__((noinline)) unsigned churn(unsigned rounds)
{
    unsigned value = 1;

    for (unsigned round = 0; round < rounds; round++) {
        for (unsigned i = 0; i < 200; i++)
            value = mix(value);
        value += helper(value);
        value += pointer(value);
        value += (unsigned)rand();
    }
    return value;
}

int main(int argc, char **argv)
{
    return argc != 2 || churn((unsigned)atoi(argv[1])) == 7;
}
