/* Starts a thread before any library's constructor has run, the profiler's included. */
#include "host.h"

#include <semaphore.h>

static pthread_t thread;
static sem_t main_began;

FRAME static void *early(void *unused)
{
    CHECK(sem_wait(&main_began) == 0);
    spent("early;hot", hot(250));
    return unused;
}

static void start_early(void)
{
    sem_init(&main_began, 0, 0);
    thread = start_thread(early, NULL);
}

__attribute__((used, section(".preinit_array"))) static __auto_type hook = start_early;

int main(void)
{
    sem_post(&main_began);
    join(thread);
    return finish();
}
