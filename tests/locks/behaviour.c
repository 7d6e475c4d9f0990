/* Prints what locks do at their edges, which must not depend on a profiler. */
#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHOW(call)                                           \
    do {                                                     \
        errno = 77;                                          \
        long shown = (call);                                 \
        printf("%s = %ld, errno %d\n", #call, shown, errno); \
    } while (0)

static pthread_mutex_t *mutex;
static pthread_rwlock_t rwlock;
static pthread_cond_t condition;
static pthread_barrier_t barrier;
static sigjmp_buf way_out;
static const struct timespec past = { 1, 0 }, invalid = { 0, -1 };

static pthread_t start(void *(*function)(void *))
{
    pthread_t thread;

    pthread_create(&thread, NULL, function, NULL);
    pthread_barrier_wait(&barrier);
    return thread;
}

static void *hold_briefly(void *unused)
{
    pthread_mutex_lock(mutex);
    pthread_barrier_wait(&barrier);
    usleep(2000);
    pthread_mutex_unlock(mutex);
    return unused;
}

static void *die_holding(void *unused)
{
    pthread_mutex_lock(mutex);
    pthread_barrier_wait(&barrier);
    usleep(2000);
    return unused;
}

static void *be_refused(void *unused)
{
    SHOW(pthread_mutex_trylock(mutex));
    SHOW(pthread_mutex_timedlock(mutex, &past));
    SHOW(pthread_mutex_timedlock(mutex, &invalid));
    SHOW(pthread_mutex_clocklock(mutex, CLOCK_MONOTONIC, &past));
    SHOW(pthread_mutex_clocklock(mutex, CLOCK_PROCESS_CPUTIME_ID, &past));
    pthread_barrier_wait(&barrier);
    return unused;
}

static void try_mutex(int type, int protocol, int robust, int shared)
{
    pthread_mutexattr_t attributes;
    pthread_t thread;

    printf("type %d, protocol %d, robust %d, shared %d\n", type, protocol, robust, shared);
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, type);
    pthread_mutexattr_setprotocol(&attributes, protocol);
    pthread_mutexattr_setrobust(&attributes, robust);
    pthread_mutexattr_setpshared(&attributes, shared);
    SHOW(pthread_mutex_init(++mutex, &attributes));
    thread = start(hold_briefly);
    SHOW(pthread_mutex_lock(mutex));
    pthread_join(thread, NULL);
    pthread_join(start(be_refused), NULL);
    if (type != PTHREAD_MUTEX_NORMAL) {
        SHOW(pthread_mutex_lock(mutex));
        SHOW(pthread_mutex_timedlock(mutex, &past));
        for (int i = 0; i < 3; i++)
            SHOW(pthread_mutex_unlock(mutex));
    }
    SHOW(pthread_mutex_unlock(mutex));
    SHOW(pthread_mutex_clocklock(mutex, CLOCK_PROCESS_CPUTIME_ID, &past));
    for (int round = 0; robust && round < 2; round++) {
        thread = start(die_holding);
        SHOW(pthread_mutex_lock(mutex));
        pthread_join(thread, NULL);
        if (round == 0)
            SHOW(pthread_mutex_consistent(mutex));
        SHOW(pthread_mutex_unlock(mutex));
    }
    if (robust)
        SHOW(pthread_mutex_lock(mutex));
    if (shared && !robust) {
        pthread_mutex_lock(mutex);
        if (fork() == 0)
            _exit(pthread_mutex_lock(mutex) || pthread_mutex_unlock(mutex));
        usleep(2000);
        SHOW(pthread_mutex_unlock(mutex));
        int status;
        wait(&status);
        SHOW(status);
    }
    SHOW(pthread_mutex_destroy(mutex));
}

static void unlock(void *unused)
{
    (void)unused;
    SHOW(pthread_mutex_unlock(mutex));
}

/* Taking a lock is no cancellation point, and waiting on a condition is one. */
static void *be_cancelled_later(void *unused)
{
    pthread_barrier_wait(&barrier);
    volatile int result = pthread_mutex_lock(mutex);

    pthread_cleanup_push(unlock, NULL);
    while (result == 0)
        result = pthread_cond_wait(&condition, mutex);
    pthread_cleanup_pop(0);
    return unused;
}

static void *be_cancelled_at_once(void *unused)
{
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    pthread_barrier_wait(&barrier);
    pthread_mutex_lock(mutex);
    return unused;
}

static void jump_out(int number)
{
    siglongjmp(way_out, number);
}

static void leave_waits(void)
{
    void *result;

    pthread_mutex_init(++mutex, NULL);
    for (int at_once = 0; at_once < 2; at_once++) {
        pthread_mutex_lock(mutex);
        pthread_t thread = start(at_once ? be_cancelled_at_once : be_cancelled_later);

        usleep(20000);
        pthread_cancel(thread);
        if (!at_once)
            pthread_mutex_unlock(mutex);
        pthread_join(thread, &result);
        SHOW(result == PTHREAD_CANCELED);
    }
    signal(SIGALRM, jump_out);
    if (sigsetjmp(way_out, 1) == 0) {
        ualarm(50000, 0);
        pthread_mutex_lock(mutex);
    }
    SHOW(pthread_mutex_unlock(mutex));
}

static void try_rwlock(void)
{
    SHOW(pthread_rwlock_wrlock(&rwlock));
    SHOW(pthread_rwlock_wrlock(&rwlock));
    SHOW(pthread_rwlock_rdlock(&rwlock));
    SHOW(pthread_rwlock_timedrdlock(&rwlock, &past));
    SHOW(pthread_rwlock_unlock(&rwlock));
    SHOW(pthread_rwlock_rdlock(&rwlock));
    SHOW(pthread_rwlock_rdlock(&rwlock));
    SHOW(pthread_rwlock_timedwrlock(&rwlock, &past));
    SHOW(pthread_rwlock_timedwrlock(&rwlock, &invalid));
    SHOW(pthread_rwlock_clockwrlock(&rwlock, CLOCK_MONOTONIC, &past));
    SHOW(pthread_rwlock_clockrdlock(&rwlock, CLOCK_PROCESS_CPUTIME_ID, &past));
    SHOW(pthread_rwlock_unlock(&rwlock));
    SHOW(pthread_rwlock_unlock(&rwlock));
    SHOW(pthread_rwlock_trywrlock(&rwlock));
}

#ifdef __x86_64__
int old_cond_init(void **, void *), old_cond_timedwait(void **, void *, const void *);
__asm__(".symver old_cond_init, pthread_cond_init@GLIBC_2.2.5");
__asm__(".symver old_cond_timedwait, pthread_cond_timedwait@GLIBC_2.2.5");

/* The old kind of condition is one word. */
static void try_old_condition(void)
{
    void *words[8] = { 0 };

    pthread_mutex_lock(mutex);
    old_cond_init(words, NULL);
    SHOW(old_cond_timedwait(words, mutex, &past));
    SHOW(words[1] || words[2] || words[3] || words[4] || !words[0]);
}
#endif

int main(void)
{
    int word = 1;

    mutex = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    setvbuf(stdout, NULL, _IOLBF, 0);
    pthread_barrier_init(&barrier, NULL, 2);
    for (int kind = 0; kind < 24; kind++)
        try_mutex(kind % 3, kind / 3 & 1 ? PTHREAD_PRIO_INHERIT : 0, kind / 6 & 1, kind / 12);
    leave_waits();
    try_rwlock();
#ifdef __x86_64__
    try_old_condition();
#endif
    SHOW(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, NULL));
    SHOW(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 1, &(struct timespec){ 0, 1000 }));
    SHOW(syscall(SYS_futex, NULL, FUTEX_WAIT_PRIVATE, 0, NULL));
    SHOW(syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1));
    return 0;
}
