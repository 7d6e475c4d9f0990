/* A service that works in steps. Each argument is one step:
 *   first=MS, second=MS  spend that much CPU time in first() or second()
 *   sleep=MS
 *   until=PATH           work in second(), a tenth of the time, until the file exists
 * It prints its pid when it starts, and the milliseconds of CPU time that it used when it ends. */
#include "burn.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

FRAME static void first(double ms)
{
    burn_ms(ms);
}

FRAME static void second(double ms)
{
    burn_ms(ms);
}

int main(int argc, char **argv)
{
    printf("pid %d\n", getpid());
    fflush(stdout);
    for (int i = 1; i < argc; i++) {
        const char *value = strchr(argv[i], '=') + 1;

        if (strstr(argv[i], "first=") == argv[i])
            first(strtod(value, NULL));
        else if (strstr(argv[i], "second=") == argv[i])
            second(strtod(value, NULL));
        else if (strstr(argv[i], "sleep=") == argv[i])
            usleep((useconds_t)(1000 * strtod(value, NULL)));
        else
            for (; access(value, F_OK) != 0; usleep(45000))
                second(5);
    }
    printf("cpu %f\n", clock_ms(CLOCK_PROCESS_CPUTIME_ID));
    return 0;
}
