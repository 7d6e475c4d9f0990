#include "burn.h"

#include <pthread.h>
#include <unistd.h>

void middleGo(void);
void threadGo(void);

FRAME static void sleep_in_c(void)
{
    usleep(100000);
    burn_ms(1);
}

FRAME void inner_c(void)
{
    burn_ms(150);
    sleep_in_c();
}

FRAME void outer_c(void)
{
    middleGo();
    burn_ms(1);
}

FRAME static void *c_thread(void *unused)
{
    threadGo();
    return unused;
}

void start_c_thread(void)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, c_thread, NULL) == 0)
        pthread_join(thread, NULL);
}
