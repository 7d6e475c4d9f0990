/* Brief threads end in every way, work in their destructors, and have their stacks unmapped. */
#include "host.h"

#include <semaphore.h>

enum ending { RETURNS, EXITS, IS_DETACHED, IS_CANCELLED, IS_CANCELLED_AT_ONCE, ENDINGS };
enum { STACK_BYTES = 1 << 18 };

static pthread_key_t key;
static sem_t began, destroyed;

static void destroy(void *value)
{
    (void)value;
    spin(50000);
    sem_post(&destroyed);
}

static void *brief(void *argument)
{
    enum ending ending = *(enum ending *)argument;

    pthread_setspecific(key, &key);
    if (ending == IS_CANCELLED_AT_ONCE)
        pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    sem_post(&began);
    spin(50000);
    if (ending == EXITS)
        pthread_exit(NULL);
    if (ending >= IS_CANCELLED)
        pause();
    return NULL;
}

static void run_one(enum ending ending)
{
    void *stack = NULL, *result;
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    if (ending == IS_DETACHED) {
        pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    } else {
        stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(pthread_attr_setstack(&attributes, stack, STACK_BYTES) == 0);
    }
    CHECK(pthread_create(&thread, &attributes, brief, &ending) == 0);
    CHECK(sem_wait(&began) == 0);
    if (ending >= IS_CANCELLED)
        CHECK(pthread_cancel(thread) == 0);
    CHECK(sem_wait(&destroyed) == 0);
    if (stack) {
        CHECK(pthread_join(thread, &result) == 0);
        CHECK(result == (ending >= IS_CANCELLED ? PTHREAD_CANCELED : NULL));
        munmap(stack, STACK_BYTES);
    }
}

static int count_timers(void)
{
    FILE *file = fopen("/proc/self/timers", "r");
    char line[128];
    int count = 0;

    if (!file)
        return 0;
    while (fgets(line, sizeof line, file))
        count += !strncmp(line, "ID:", 3);
    fclose(file);
    return count;
}

int main(void)
{
    CHECK(pthread_key_create(&key, destroy) == 0);
    sem_init(&began, 0, 0);
    sem_init(&destroyed, 0, 0);
    for (int i = 0; i < sized(1500, 100000); i++)
        run_one(i % ENDINGS);
    spent("main;hot", hot(350));
    CHECK(count_timers() < 20);
    return finish();
}
