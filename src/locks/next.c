/* Finds the functions that the wrappers hide. Locks are taken before any constructor has run, so
 * the first call does it. dlsym() may then allocate, and the allocator take locks: inside it they
 * all succeed at once, which is safe as long as there is one thread. */
#include "capture/cpu.h"
#include "locks/locks.h"

#include <dlfcn.h>
#include <errno.h>

#define FIND(member, name) (sb_next.member = (__typeof__(sb_next.member))dlsym(RTLD_NEXT, name))

/* Before glibc 2.36, dlsym() gives the oldest of a function's versions. */
#if defined(__GLIBC__) && defined(__x86_64__)
#define FIND_CURRENT(member, name) \
    (sb_next.member = (__typeof__(sb_next.member))dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2"))
#else
#define FIND_CURRENT FIND
#endif

static void find_all(void)
{
    FIND(mutex_timedlock, "pthread_mutex_timedlock");
    FIND(read.timedlock, "pthread_rwlock_timedrdlock");
    FIND(write.timedlock, "pthread_rwlock_timedwrlock");
#ifdef __GLIBC__
    FIND(mutex_clocklock, "pthread_mutex_clocklock");
    FIND(read.clocklock, "pthread_rwlock_clockrdlock");
    FIND(write.clocklock, "pthread_rwlock_clockwrlock");
    FIND(cond_clockwait, "pthread_cond_clockwait");
#endif
    FIND_CURRENT(cond_wait, "pthread_cond_wait");
    FIND_CURRENT(cond_timedwait, "pthread_cond_timedwait");
    FIND(syscall, "syscall");

    /* No call of dlsym() may see a real lock and an idle unlock. */
    struct sb_next_locks found = sb_next;

    found.mutex_unlock = (__typeof__(found.mutex_unlock))dlsym(RTLD_NEXT, "pthread_mutex_unlock");
    found.mutex_lock = (__typeof__(found.mutex_lock))dlsym(RTLD_NEXT, "pthread_mutex_lock");
    found.mutex_trylock = (__typeof__(found.mutex_lock))dlsym(RTLD_NEXT, "pthread_mutex_trylock");
    found.rwlock_unlock = (__typeof__(found.read.lock))dlsym(RTLD_NEXT, "pthread_rwlock_unlock");
    found.read.lock = (__typeof__(found.read.lock))dlsym(RTLD_NEXT, "pthread_rwlock_rdlock");
    found.read.trylock = (__typeof__(found.read.lock))dlsym(RTLD_NEXT, "pthread_rwlock_tryrdlock");
    found.write.lock = (__typeof__(found.read.lock))dlsym(RTLD_NEXT, "pthread_rwlock_wrlock");
    found.write.trylock = (__typeof__(found.read.lock))dlsym(RTLD_NEXT, "pthread_rwlock_trywrlock");
    sb_next = found;
}

/* Returns false inside dlsym(). */
static bool find_next(void)
{
    static atomic_bool is_found;

    if (is_found || sb_locks_thread.is_seeking)
        return is_found;
    int saved_errno = errno;

    sb_locks_thread.is_seeking = true;
    find_all();
    sb_locks_thread.is_seeking = false;
    errno = saved_errno;
    is_found = true;
    return true;
}

__attribute__((constructor)) void sb_locks_prepare(void)
{
    find_next();
}

#define DEFINE_FIRST(name, member, type)               \
    static int name(type *lock)                        \
    {                                                  \
        return find_next() ? sb_next.member(lock) : 0; \
    }

DEFINE_FIRST(first_mutex_lock, mutex_lock, pthread_mutex_t)
DEFINE_FIRST(first_mutex_trylock, mutex_trylock, pthread_mutex_t)
DEFINE_FIRST(first_mutex_unlock, mutex_unlock, pthread_mutex_t)
DEFINE_FIRST(first_rdlock, read.lock, pthread_rwlock_t)
DEFINE_FIRST(first_tryrdlock, read.trylock, pthread_rwlock_t)
DEFINE_FIRST(first_wrlock, write.lock, pthread_rwlock_t)
DEFINE_FIRST(first_trywrlock, write.trylock, pthread_rwlock_t)
DEFINE_FIRST(first_rwlock_unlock, rwlock_unlock, pthread_rwlock_t)

static long first_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (find_next())
        return sb_next.syscall(number, a, b, c, d, e, f);
    long result = sb_cpu_syscall(number, a, b, c, d, e, f);

    if (result >= 0 || result < -4095)
        return result;
    errno = (int)-result;
    return -1;
}

struct sb_next_locks sb_next = {
    .mutex_lock = first_mutex_lock,
    .mutex_trylock = first_mutex_trylock,
    .mutex_unlock = first_mutex_unlock,
    .read = { first_rdlock, first_tryrdlock },
    .write = { first_wrlock, first_trywrlock },
    .rwlock_unlock = first_rwlock_unlock,
    .syscall = first_syscall,
};
