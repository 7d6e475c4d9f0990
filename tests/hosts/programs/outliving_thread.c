/* A thread that pthread_create does not announce goes on after the main thread has ended. */
#include "host.h"

#include <threads.h>

FRAME static int c11_thread(void *main_thread)
{
    join(*(pthread_t *)main_thread);
    spent("c11_thread;hot", hot(200));
    exit(finish());
}

int main(void)
{
    static pthread_t self;
    thrd_t thread;

    spent("main;hot", hot(100));
    self = pthread_self();
    CHECK(thrd_create(&thread, c11_thread, &self) == thrd_success);
    pthread_exit(NULL);
}
