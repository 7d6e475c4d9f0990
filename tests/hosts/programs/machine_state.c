/* A sample must leave errno, the rounding mode, registers and the red zone as they were. */
#include "host.h"

#include <fenv.h>

/* A leaf, so the compiler keeps its array below the stack pointer where there is a red zone. */
FRAME static double churn(void)
{
    volatile double slots[8] = { 0 };
    double sum = 1;

    for (int i = 0; i < 100000; i++) {
        sum = sum * 0.999 + slots[i % 8] / 3;
        slots[(i + 3) % 8] = 1 / (sum + 1) + i % 5;
    }
    return sum;
}

static double expected;

static void compare(void)
{
    errno = EDOM;
    CHECK(churn() == expected && errno == EDOM && fegetround() == FE_UPWARD);
}

int main(void)
{
    fesetround(FE_UPWARD);
    expected = churn();
    spent("main;churn", repeat_for(sized(250, 5000), compare));
    return finish();
}
