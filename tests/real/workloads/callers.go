// The C half of callbacks.go: a file that exports a function may not define any.
package main

/*
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

extern void churn(int seed);

static void set_alternate_stack(void)
{
    sigaltstack(&(stack_t){ .ss_sp = malloc(1 << 16), .ss_size = 1 << 16 }, NULL);
}

static void *call_go(void *own_stack)
{
    churn(1);
    if (own_stack)
        set_alternate_stack();
    for (int seed = 2; seed < 6; seed++)
        churn(seed);
    return NULL;
}

void call_from_threads(void)
{
    pthread_t threads[4];

    set_alternate_stack(); // on a thread of Go's, as crash handlers do
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, call_go, i % 2 ? threads : NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}
*/
import "C"
