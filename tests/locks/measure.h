/* Two threads take turns: one holds a lock for a while, and the other times its own wait. */
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define NAMED __attribute__((noinline))

static int turn, is_over;
static uint64_t hold_ns, waited_ns, waits;

static uint64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void pass_turn(int next)
{
    __atomic_store_n(&turn, next, __ATOMIC_SEQ_CST);
}

static void await_turn(int wanted)
{
    for (int spins = 0; __atomic_load_n(&turn, __ATOMIC_SEQ_CST) != wanted; spins++)
        if (spins > 2000)
            usleep(1);
}

/* Call with the lock held. */
static void keep_waiting(void)
{
    pass_turn(1);
    await_turn(2);
    if (hold_ns >= 1000000)
        usleep((unsigned)(hold_ns / 1000));
    else
        for (uint64_t end_ns = now_ns() + hold_ns; now_ns() < end_ns;)
            continue;
}

#define TIME_WAIT(statement)              \
    do {                                  \
        uint64_t start_ns = now_ns();     \
        pass_turn(2);                     \
        statement;                        \
        waited_ns += now_ns() - start_ns; \
        waits++;                          \
    } while (0)

static void *wait_in_turns(void *waiter)
{
    for (await_turn(1); !is_over; await_turn(1)) {
        ((void (*)(void))waiter)();
        pass_turn(0);
    }
    return NULL;
}

/* Prints the number of waits and their nanoseconds. */
static void take_turns(void (*holder)(void), void (*waiter)(void), uint64_t total_ns)
{
    pthread_t thread;

    pthread_create(&thread, NULL, wait_in_turns, (void *)waiter);
    for (uint64_t end_ns = now_ns() + total_ns; now_ns() < end_ns; await_turn(0))
        holder();
    is_over = 1;
    pass_turn(1);
    pthread_join(thread, NULL);
    printf("%llu %llu\n", (unsigned long long)waits, (unsigned long long)waited_ns);
    fflush(stdout);
}
