/* Protects a page of its own stack, as a guard below a buffer, and works further down. */
#include "host.h"

#include <stdint.h>

FRAME static double below_guard(void)
{
    return burn_ms(200);
}

int main(void)
{
    uintptr_t page = (uintptr_t)getpagesize();
    char buffer[3 * page];
    char *guard = buffer + page - (uintptr_t)buffer % page;

    spent("main;hot", hot(50));
    CHECK(mprotect(guard, page, PROT_NONE) == 0);
    spent("below_guard", below_guard());
    CHECK(mprotect(guard, page, PROT_READ | PROT_WRITE) == 0);
    return finish();
}
