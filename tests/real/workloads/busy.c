/* A guest for emulators, debuggers, sanitizers and sandboxes: threads, signals, a child, the heap.
 * With an argument, it also overflows its stack and recovers. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef ROUNDS
#define ROUNDS 200
#endif

enum { THREADS = 3 };

static _Thread_local volatile sig_atomic_t signals_taken;
static sigjmp_buf recovery;

static void count_signal(int number)
{
    signals_taken += number == SIGUSR1;
}

__attribute__((noinline)) unsigned mix(unsigned state)
{
    for (int i = 0; i < 300000; i++)
        state = state * 1664525 + (state >> 13) + 1013904223;
    return state;
}

static void *work(void *result)
{
    unsigned state = 1, interrupted = 0;

    for (int round = 0; round < ROUNDS; round++) {
        void *volatile block = calloc(1, 1 + state % 300000);

        state = mix(state);
        free(block);
        raise(SIGUSR1);
        interrupted += nanosleep(&(struct timespec){ .tv_nsec = 50000 }, NULL) != 0;
    }
    snprintf(result, 64, "%u, %d signals, %u interrupted", state, signals_taken, interrupted);
    return NULL;
}

static void recover(int number)
{
    siglongjmp(recovery, number);
}

static unsigned descend(const volatile unsigned *above)
{
    volatile unsigned frame[64] = { *above + 1 };

    return frame[0] ? descend(frame) + frame[1] : 0;
}

static void overflow(void)
{
    static char stack[64 << 10];
    struct sigaction action = { .sa_handler = recover, .sa_flags = SA_ONSTACK };

    sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof stack }, NULL);
    sigaction(SIGSEGV, &action, NULL);
    for (volatile unsigned round = 0; round < 20; round++) {
        if (sigsetjmp(recovery, 1) == 0)
            printf("no overflow: %u\n", descend(&round));
    }
    puts("overflowed");
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    char results[THREADS][64];
    int status = 0;

    (void)argv;
    sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = count_signal }, NULL);
    if (fork() == 0)
        _exit(mix(2) % 100);
    wait(&status);
    printf("child: %d\n", status);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, results[i]);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        puts(results[i]);
    }
    if (argc > 1)
        overflow();
    puts("done");
    return 0;
}
