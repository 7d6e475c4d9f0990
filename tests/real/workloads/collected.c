/* The Boehm collector stops threads with signals, scans their stacks, and write-protects its heap.
 */
#define GC_THREADS
#include <gc.h>
#include <pthread.h>
#include <stdio.h>

enum { THREADS = 3, ROUNDS = 60, LENGTH = 30000 };

struct node {
    struct node *next;
    long value;
};

static void *build_and_sum(void *out)
{
    for (int round = 0; round < ROUNDS; round++) {
        struct node *list = NULL;

        for (long i = 0; i < LENGTH; i++) {
            struct node *node = GC_MALLOC(sizeof *node);

            *node = (struct node){ list, i };
            list = node;
        }
        for (; list; list = list->next)
            *(long *)out += list->value;
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    long sums[THREADS] = { 0 };

    GC_INIT();
    GC_enable_incremental();
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, build_and_sum, &sums[i]);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        printf("%ld\n", sums[i]);
    }
    puts("done");
}
