/* Read-write locks, in the manner of mutex.c. Of several readers, the last to leave is blamed. */
#include "locks/layout.h"
#include "locks/locks.h"

#include <errno.h>

__attribute__((noinline)) static int lock_with_care(pthread_rwlock_t *lock,
                                                    const struct sb_next_rwlock *next)
{
    struct sb_wait wait;
    int result = next->trylock(lock);

    if (result != EBUSY)
        return sb_is_hot(lock) ? sb_note_held(lock, result) : result;
    sb_wait_begin(&wait, lock, SB_LOCK_RWLOCK, false, sb_rwlock_holder(lock), SB_CALL_SITE);
    return sb_wait_end(&wait, next->lock(lock));
}

SB_EXPORT int pthread_rwlock_rdlock(pthread_rwlock_t *lock)
{
    if (__builtin_expect(sb_rwlock_bars_readers(lock) | sb_is_hot(lock), 0))
        return lock_with_care(lock, &sb_next.read);
    return sb_next.read.lock(lock);
}

SB_EXPORT int pthread_rwlock_wrlock(pthread_rwlock_t *lock)
{
    if (__builtin_expect(sb_rwlock_bars_writers(lock) | sb_is_hot(lock), 0))
        return lock_with_care(lock, &sb_next.write);
    return sb_next.write.lock(lock);
}

/* `clock` is NULL for the forms that have none. */
static int lock_by(pthread_rwlock_t *lock, const struct sb_next_rwlock *next,
                   const clockid_t *clock, const struct timespec *deadline,
                   struct sb_call_site site)
{
    bool blocks = next == &sb_next.write
                      ? sb_rwlock_bars_writers(lock)
                      : sb_rwlock_bars_readers(lock) && !sb_rwlock_lets_readers_pass(lock);
    struct sb_wait wait = { 0 };

    sb_locks_prepare();
    if (blocks)
        sb_wait_begin(&wait, lock, SB_LOCK_RWLOCK, true, sb_rwlock_holder(lock), site);
    return sb_wait_end(&wait, clock ? next->clocklock(lock, *clock, deadline)
                                    : next->timedlock(lock, deadline));
}

SB_EXPORT int pthread_rwlock_timedrdlock(pthread_rwlock_t *lock, const struct timespec *deadline)
{
    return lock_by(lock, &sb_next.read, NULL, deadline, SB_CALL_SITE);
}

SB_EXPORT int pthread_rwlock_timedwrlock(pthread_rwlock_t *lock, const struct timespec *deadline)
{
    return lock_by(lock, &sb_next.write, NULL, deadline, SB_CALL_SITE);
}

#ifdef __GLIBC__
SB_EXPORT int pthread_rwlock_clockrdlock(pthread_rwlock_t *lock, clockid_t clock,
                                         const struct timespec *deadline)
{
    return lock_by(lock, &sb_next.read, &clock, deadline, SB_CALL_SITE);
}

SB_EXPORT int pthread_rwlock_clockwrlock(pthread_rwlock_t *lock, clockid_t clock,
                                         const struct timespec *deadline)
{
    return lock_by(lock, &sb_next.write, &clock, deadline, SB_CALL_SITE);
}
#endif

__attribute__((noinline)) static int unlock_with_care(pthread_rwlock_t *lock)
{
    struct sb_release_blame release;

    sb_note_released(lock);
    if (sb_rwlock_stays_held(lock) || sb_release_is_blameless(lock, true))
        return sb_next.rwlock_unlock(lock);
    sb_release_begin(&release, lock, SB_LOCK_RWLOCK, true, SB_CALL_SITE);
    int result = sb_next.rwlock_unlock(lock);

    sb_release_end(&release);
    return result;
}

SB_EXPORT int pthread_rwlock_unlock(pthread_rwlock_t *lock)
{
    return __builtin_expect(sb_is_hot(lock), 0) ? unlock_with_care(lock)
                                                : sb_next.rwlock_unlock(lock);
}
