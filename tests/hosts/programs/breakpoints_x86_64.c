/* Hits breakpoints of its own while it works, and counts every one. */
#include "host.h"

static volatile long hit, handled;

static void on_breakpoint(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    CHECK(info->si_code == SI_KERNEL);
    handled++;
}

static void work_and_break(void)
{
    spin(5000);
    __asm__ volatile("int3");
    hit++;
}

FRAME static double breaking(void)
{
    return repeat_for(sized(300, 5000), work_and_break);
}

int main(void)
{
    handle(SIGTRAP, on_breakpoint, 0);
    spent("main;breaking", breaking());
    CHECK(handled == hit);
    return finish();
}
