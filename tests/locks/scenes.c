/* Usage: scenes NAME [HOLD_US [TOTAL_MS]] */
#include "measure.h"

#include <string.h>
#include <sys/wait.h>

pthread_mutex_t the_mutex, other_mutex;
pthread_rwlock_t the_rwlock;
static pthread_cond_t condition;
static pthread_barrier_t barrier;
static const char *name;

static int is(const char *part)
{
    return strstr(name, part) != NULL;
}

static struct timespec after_ms(clockid_t clock, long ms)
{
    struct timespec time;

    clock_gettime(clock, &time);
    time.tv_nsec += ms % 1000 * 1000000;
    time.tv_sec += ms / 1000 + time.tv_nsec / 1000000000;
    time.tv_nsec %= 1000000000;
    return time;
}

static void set_up_mutex(void)
{
    pthread_mutexattr_t attributes;

    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, is("recursive")  ? PTHREAD_MUTEX_RECURSIVE
                                           : is("checking") ? PTHREAD_MUTEX_ERRORCHECK
                                           : is("adaptive") ? PTHREAD_MUTEX_ADAPTIVE_NP
                                                            : PTHREAD_MUTEX_NORMAL);
    pthread_mutexattr_setrobust(&attributes, is("robust"));
    pthread_mutexattr_setpshared(&attributes, is("shared"));
    pthread_mutexattr_setprotocol(&attributes, is("inheriting") ? PTHREAD_PRIO_INHERIT : 0);
    pthread_mutex_init(&the_mutex, &attributes);
}

/* The one call site of all who release it. */
NAMED static void release(void)
{
    pthread_mutex_unlock(&the_mutex);
}

NAMED static void inner(void)
{
    pthread_mutex_lock(&the_mutex);
    keep_waiting();
    release();
}

NAMED static void guilty(void)
{
    if (is("rwlock")) {
        (is("write") ? pthread_rwlock_rdlock : pthread_rwlock_wrlock)(&the_rwlock);
        keep_waiting();
        pthread_rwlock_unlock(&the_rwlock);
        return;
    }
    pthread_mutex_lock(&the_mutex);
    if (is("recursive"))
        inner();
    else
        keep_waiting();
    while (is("condition") && __atomic_load_n(&turn, __ATOMIC_SEQ_CST) != 3)
        pthread_cond_wait(&condition, &the_mutex);
    release();
    if (is("condition"))
        pass_turn(4);
}

NAMED static void victim(void)
{
    struct timespec limit = after_ms(is("clock") ? CLOCK_MONOTONIC : CLOCK_REALTIME, 60000);

    if (is("rwlock")) {
        if (is("timed-read"))
            TIME_WAIT(pthread_rwlock_timedrdlock(&the_rwlock, &limit));
        else if (is("clock-read"))
            TIME_WAIT(pthread_rwlock_clockrdlock(&the_rwlock, CLOCK_MONOTONIC, &limit));
        else if (is("read"))
            TIME_WAIT(pthread_rwlock_rdlock(&the_rwlock));
        else if (is("timed"))
            TIME_WAIT(pthread_rwlock_timedwrlock(&the_rwlock, &limit));
        else if (is("clock"))
            TIME_WAIT(pthread_rwlock_clockwrlock(&the_rwlock, CLOCK_MONOTONIC, &limit));
        else
            TIME_WAIT(pthread_rwlock_wrlock(&the_rwlock));
        pthread_rwlock_unlock(&the_rwlock);
        return;
    }
    if (is("timed"))
        TIME_WAIT(pthread_mutex_timedlock(&the_mutex, &limit));
    else if (is("clock"))
        TIME_WAIT(pthread_mutex_clocklock(&the_mutex, CLOCK_MONOTONIC, &limit));
    else
        TIME_WAIT(pthread_mutex_lock(&the_mutex));
    if (is("condition"))
        pass_turn(3);
    release();
    if (is("condition")) {
        pthread_cond_signal(&condition);
        await_turn(4);
    }
}

NAMED static void *one_of_many(void *lock)
{
    pthread_barrier_wait(&barrier);
    uint64_t start_ns = now_ns();

    if (lock == &the_rwlock)
        pthread_rwlock_wrlock(lock);
    else
        pthread_mutex_lock(lock);
    __atomic_fetch_add(&waited_ns, now_ns() - start_ns, __ATOMIC_SEQ_CST);
    if (lock == &the_rwlock)
        pthread_rwlock_unlock(lock);
    else
        pthread_mutex_unlock(lock);
    return NULL;
}

NAMED static void passing_reader(void)
{
    pthread_rwlock_rdlock(&the_rwlock);
    pthread_rwlock_unlock(&the_rwlock);
}

NAMED static void hold_up_many(void *lock, unsigned count)
{
    pthread_t threads[count];

    pthread_barrier_init(&barrier, NULL, count + 1);
    if (lock == &the_rwlock)
        pthread_rwlock_rdlock(lock);
    else
        pthread_mutex_lock(lock);
    for (unsigned i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, one_of_many, lock);
    pthread_barrier_wait(&barrier);
    for (uint64_t end_ns = now_ns() + hold_ns; now_ns() < end_ns; usleep(1000))
        if (lock == &the_rwlock)
            passing_reader();
    if (lock == &the_rwlock)
        pthread_rwlock_unlock(lock);
    else
        pthread_mutex_unlock(lock);
    for (unsigned i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    printf("%u %llu\n", count, (unsigned long long)waited_ns);
    fflush(stdout);
}

NAMED static void *forwards(void *unused)
{
    pthread_mutex_lock(&the_mutex);
    pthread_barrier_wait(&barrier);
    pthread_rwlock_rdlock(&the_rwlock);
    return unused;
}

/* It gets `other_mutex` after that has gained a waiter. */
NAMED static void *backwards(void *unused)
{
    pthread_rwlock_wrlock(&the_rwlock);
    pthread_barrier_wait(&barrier);
    pthread_mutex_lock(&other_mutex);
    return unused;
}

NAMED static void *sideways(void *unused)
{
    pthread_mutex_lock(&other_mutex);
    pthread_barrier_wait(&barrier);
    pthread_mutex_lock(&the_mutex);
    return unused;
}

NAMED static void *bystander(void *unused)
{
    pthread_barrier_wait(&barrier);
    pthread_mutex_lock(&the_mutex);
    return unused;
}

static void run_for_good(void *(*const functions[])(void *), unsigned count, uint64_t total_ns)
{
    pthread_barrier_init(&barrier, NULL, count + 1);
    for (unsigned i = 0; i < count; i++)
        pthread_create(&(pthread_t){ 0 }, NULL, functions[i], NULL);
    pthread_barrier_wait(&barrier);
    usleep((unsigned)(total_ns / 1000));
    printf("pid %d\n", (int)getpid());
    fflush(stdout);
}

NAMED static void *gives_up(void *unused)
{
    struct timespec limit = after_ms(CLOCK_REALTIME, (long)(hold_ns / 1000000));

    TIME_WAIT(pthread_mutex_timedlock(&the_mutex, &limit));
    return unused;
}

NAMED static void outlasts(void)
{
    pthread_t thread;

    pthread_mutex_lock(&the_mutex);
    pthread_create(&thread, NULL, gives_up, NULL);
    pthread_join(thread, NULL);
    usleep(100000);
    pthread_mutex_unlock(&the_mutex);
    printf("1 %llu\n", (unsigned long long)waited_ns);
}

static void idle(void)
{
    struct timespec limit = after_ms(CLOCK_REALTIME, 50);

    pthread_mutex_lock(&the_mutex);
    pthread_cond_timedwait(&condition, &the_mutex, &limit);
    pthread_mutex_unlock(&the_mutex);
}

#ifndef MAIN
#define MAIN main
#endif

int MAIN(int count, char **words)
{
    static struct {
        char before[40];
        pthread_mutex_t mutex;
    } the_struct;
    uint64_t total_ns = count > 3 ? strtoull(words[3], NULL, 10) * 1000000 : 0;

    name = words[1];
    hold_ns = count > 2 ? strtoull(words[2], NULL, 10) * 1000 : 0;
    set_up_mutex();
    if (is("child") && fork() != 0)
        return wait(NULL) < 0;
    if (is("names")) {
        hold_up_many(&the_struct.mutex, 1);
        hold_up_many(calloc(1, sizeof the_mutex), 1);
        hold_up_many(calloc(1, sizeof the_mutex), 1);
    } else if (is("many")) {
        hold_up_many(is("rwlock") ? (void *)&the_rwlock : &the_mutex, 8);
    } else if (is("deadlock")) {
        if (hold_ns)
            take_turns(guilty, victim, total_ns);
        run_for_good((void *(*const[])(void *)){ forwards, backwards, sideways, bystander }, 4,
                     total_ns);
        if (!is("exit"))
            pause();
    } else if (is("kept")) {
        pthread_mutex_lock(&the_mutex);
        run_for_good((void *(*const[])(void *)){ bystander }, 1, total_ns);
    } else if (is("timeout")) {
        outlasts();
    } else if (is("idle")) {
        idle();
    } else {
        take_turns(guilty, victim, total_ns);
    }
    return 0;
}
