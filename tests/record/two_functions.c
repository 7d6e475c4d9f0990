/* Spends three quarters of its time in one function and a quarter in another: two_functions [MS] */
#include "burn.h"

#include <pthread.h>
#include <stdlib.h>

static double total_ms = 400;

FRAME static void major_work(void)
{
    burn_ms(total_ms * 0.75);
}

FRAME static void *minor_work(void *unused)
{
    pthread_setname_np(pthread_self(), "helper");
    burn_ms(total_ms * 0.25);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    if (argc > 1)
        total_ms = strtod(argv[1], NULL);
    major_work();
    return pthread_create(&thread, NULL, minor_work, NULL) || pthread_join(thread, NULL);
}
