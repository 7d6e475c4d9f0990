/* One function computes, one makes long system calls, and one takes page faults. */
#include "host.h"

#include <fcntl.h>

enum { BYTES = 4 << 20 };

static char *memory;
static int zeros;

static void read_zeros(void)
{
    /* The kernel cuts this read short for any signal, which is the right of every read. */
    CHECK(read(zeros, memory, BYTES) > 0);
}

static void touch_fresh_pages(void)
{
    CHECK(madvise(memory, BYTES, MADV_DONTNEED) == 0);
    for (size_t i = 0; i < BYTES; i += 4096)
        memory[i] = 1;
}

FRAME static void in_system_calls(void)
{
    spent("main;in_system_calls", repeat_for(150, read_zeros));
}

FRAME static void in_page_faults(void)
{
    spent("main;in_page_faults", repeat_for(150, touch_fresh_pages));
}

int main(void)
{
    memory = guarded_stack(BYTES);
    zeros = open("/dev/zero", O_RDONLY);
    spent("main;hot", hot(75));
    in_system_calls();
    spent("main;hot", hot(75));
    in_page_faults();
    return finish();
}
