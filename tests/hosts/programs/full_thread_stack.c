/* A thread of the smallest size works with too little stack left for a signal frame. */
#include "host.h"

#include <alloca.h>
#include <limits.h>

enum { SPARE_BYTES = 768 };

static char *stack_low;
static double used_ms;

FRAME static void *cramped(void *unused)
{
    volatile char *filler = alloca((char *)__builtin_frame_address(0) - stack_low - SPARE_BYTES);

    filler[0] = 1;
    used_ms = hot(250);
    return unused;
}

int main(void)
{
    pthread_attr_t attributes;
    pthread_t thread;

    stack_low = guarded_stack(PTHREAD_STACK_MIN);
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstack(&attributes, stack_low, PTHREAD_STACK_MIN) == 0);
    CHECK(pthread_create(&thread, &attributes, cramped, NULL) == 0);
    join(thread);
    spent("cramped;hot", used_ms);
    return finish();
}
