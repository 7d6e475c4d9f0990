/* Computes for long without entering the kernel, and then makes one long system call. */
#include "host.h"

enum { BYTES = 128 << 20 };

FRAME static void compute(void)
{
    double start_ms = thread_cpu_ms(), end_ms = clock_ms(CLOCK_MONOTONIC) + 70;

    while (clock_ms(CLOCK_MONOTONIC) < end_ms)
        spin(1000);
    spent("main;compute", thread_cpu_ms() - start_ms);
}

FRAME static void in_one_call(void)
{
    double start_ms = thread_cpu_ms();
    void *memory = mmap(NULL, BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

    CHECK(memory != MAP_FAILED && munmap(memory, BYTES) == 0);
    spent("main;in_one_call", thread_cpu_ms() - start_ms);
}

int main(void)
{
    for (int round = 0; round < 2; round++) {
        compute();
        in_one_call();
    }
    compute();
    return finish();
}
