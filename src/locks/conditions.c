/* A wait on a condition is no contention, but it releases a mutex that others may wait for. The
 * wrappers end in a jump, so cancellation finds no frame of theirs. */
#include "locks/layout.h"
#include "locks/locks.h"

/* On x86-64, glibc has older functions of these names, for another kind of condition. Only the
 * callers of the current ones bind to a definition with a single "@". */
#if defined(__GLIBC__) && defined(__x86_64__)
__asm__(".symver sb_wrap_cond_wait, pthread_cond_wait@GLIBC_2.3.2");
__asm__(".symver sb_wrap_cond_timedwait, pthread_cond_timedwait@GLIBC_2.3.2");
#define NAMED(name)
#else
#define NAMED(name) __asm__(name)
#endif

SB_EXPORT int sb_wrap_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
    NAMED("pthread_cond_wait");
SB_EXPORT int sb_wrap_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                     const struct timespec *deadline)
    NAMED("pthread_cond_timedwait");

static void release(const pthread_mutex_t *mutex, struct sb_call_site site)
{
    sb_locks_prepare();
    if (sb_is_hot(mutex))
        sb_release_for_a_while(mutex, sb_mutex_state(mutex) > 1, site);
}

int sb_wrap_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    release(mutex, SB_CALL_SITE);
    return sb_next.cond_wait(condition, mutex);
}

int sb_wrap_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                           const struct timespec *deadline)
{
    release(mutex, SB_CALL_SITE);
    return sb_next.cond_timedwait(condition, mutex, deadline);
}

#ifdef __GLIBC__
SB_EXPORT int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                     clockid_t clock, const struct timespec *deadline)
{
    release(mutex, SB_CALL_SITE);
    return sb_next.cond_clockwait(condition, mutex, clock, deadline);
}
#endif
