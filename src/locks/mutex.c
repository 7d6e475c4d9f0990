/* A free mutex that has never been waited for goes on by a jump. Another thread may take it between
 * the look and the jump, and that wait is missed; so one that has been waited for is tried first.
 */
#include "capture/cpu.h"
#include "locks/layout.h"
#include "locks/locks.h"

#include <errno.h>

static bool is_own_recursive(const pthread_mutex_t *mutex)
{
    const int *holder = sb_mutex_holder(mutex);

    /* With nobody reading, the process may no longer be allowed the system call. */
    return sb_mutex_is_recursive(mutex) && holder && sb_locks_now_ns() &&
           __atomic_load_n(holder, __ATOMIC_RELAXED) == SB_SYSCALL(SYS_gettid);
}

static bool would_block(const pthread_mutex_t *mutex)
{
    return sb_mutex_state(mutex) != 0 && !is_own_recursive(mutex);
}

static int note_if_hot(const pthread_mutex_t *mutex, int result)
{
    return sb_is_hot(mutex) ? sb_note_held(mutex, result) : result;
}

__attribute__((noinline)) static int wait_for(pthread_mutex_t *mutex, struct sb_call_site site)
{
    struct sb_wait wait;

    sb_wait_begin(&wait, mutex, SB_LOCK_MUTEX, false, sb_mutex_holder(mutex), site);
    return sb_wait_end(&wait, sb_next.mutex_lock(mutex));
}

__attribute__((noinline)) static int lock_with_care(pthread_mutex_t *mutex)
{
    int result = sb_mutex_can_be_tried(mutex) ? sb_next.mutex_trylock(mutex)
                 : would_block(mutex)         ? EBUSY
                                              : sb_next.mutex_lock(mutex);

    return result == EBUSY ? wait_for(mutex, SB_CALL_SITE) : note_if_hot(mutex, result);
}

SB_EXPORT int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    if (__builtin_expect(sb_mutex_word(mutex) | sb_is_hot(mutex), 0))
        return lock_with_care(mutex);
    return sb_next.mutex_lock(mutex);
}

__attribute__((noinline)) static int try_with_care(pthread_mutex_t *mutex)
{
    return sb_note_held(mutex, sb_next.mutex_trylock(mutex));
}

SB_EXPORT int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
    return __builtin_expect(sb_is_hot(mutex), 0) ? try_with_care(mutex)
                                                 : sb_next.mutex_trylock(mutex);
}

/* These two are never tried first, as the C library may reject their arguments. */
SB_EXPORT int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *deadline)
{
    struct sb_wait wait;

    sb_locks_prepare();
    if (!would_block(mutex))
        return note_if_hot(mutex, sb_next.mutex_timedlock(mutex, deadline));
    sb_wait_begin(&wait, mutex, SB_LOCK_MUTEX, true, sb_mutex_holder(mutex), SB_CALL_SITE);
    return sb_wait_end(&wait, sb_next.mutex_timedlock(mutex, deadline));
}

#ifdef __GLIBC__
SB_EXPORT int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock,
                                      const struct timespec *deadline)
{
    struct sb_wait wait;

    sb_locks_prepare();
    if (!would_block(mutex))
        return note_if_hot(mutex, sb_next.mutex_clocklock(mutex, clock, deadline));
    sb_wait_begin(&wait, mutex, SB_LOCK_MUTEX, true, sb_mutex_holder(mutex), SB_CALL_SITE);
    return sb_wait_end(&wait, sb_next.mutex_clocklock(mutex, clock, deadline));
}
#endif

__attribute__((noinline)) static int unlock_and_answer(pthread_mutex_t *mutex, bool wakes)
{
    struct sb_release_blame release;

    sb_release_begin(&release, mutex, SB_LOCK_MUTEX, wakes, SB_CALL_SITE);
    int result = sb_next.mutex_unlock(mutex);

    sb_release_end(&release);
    return result;
}

__attribute__((noinline)) static int unlock_with_care(pthread_mutex_t *mutex)
{
    bool wakes = sb_mutex_state(mutex) > 1;

    if (sb_mutex_stays_held(mutex))
        return sb_next.mutex_unlock(mutex);
    sb_note_released(mutex);
    return sb_release_is_blameless(mutex, wakes) ? sb_next.mutex_unlock(mutex)
                                                 : unlock_and_answer(mutex, wakes);
}

SB_EXPORT int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    return __builtin_expect(sb_is_hot(mutex), 0) ? unlock_with_care(mutex)
                                                 : sb_next.mutex_unlock(mutex);
}
