/* What the words of the C library's locks say. glibc's are fixed by its ABI, since processes share
 * them. Of another library's nothing is assumed, and its locks are tried first. */
#ifndef SB_LOCKS_LAYOUT_H
#define SB_LOCKS_LAYOUT_H

#include <pthread.h>
#include <stdbool.h>

#ifdef __GLIBC__

#define SB_PEEK(lock, field) __atomic_load_n(&(lock)->__data.field, __ATOMIC_RELAXED)

enum {
    SB_MUTEX_TYPE_MASK = 3,
    SB_MUTEX_ROBUST = 16,
    SB_MUTEX_INHERITS = 32,
    SB_MUTEX_PROTECTS = 64,
    SB_MUTEX_TID_MASK = 0x3fffffff,
    SB_MUTEX_CEILING_SHIFT = 19,

    SB_RWLOCK_WRITE_PHASE = 1,
    SB_RWLOCK_WRITE_LOCKED = 2, /* or a writer waits */
    SB_RWLOCK_READER_SHIFT = 3,
};

/* 0 if the mutex is free. */
static inline unsigned sb_mutex_word(const pthread_mutex_t *mutex)
{
    return (unsigned)SB_PEEK(mutex, __lock);
}

/* Whether a failed try leaves no trace, and a successful one is as good as a lock. */
static inline bool sb_mutex_can_be_tried(const pthread_mutex_t *mutex)
{
    return !(SB_PEEK(mutex, __kind) & (SB_MUTEX_ROBUST | SB_MUTEX_INHERITS | SB_MUTEX_PROTECTS));
}

/* 0 if it is free, 1 if it is held, and more if the release will wake a thread. */
static inline unsigned sb_mutex_state(const pthread_mutex_t *mutex)
{
    unsigned word = sb_mutex_word(mutex);
    int kind = SB_PEEK(mutex, __kind);

    if (kind & (SB_MUTEX_ROBUST | SB_MUTEX_INHERITS))
        return word & SB_MUTEX_TID_MASK ? 1 + (word >> 31) : 0;
    return kind & SB_MUTEX_PROTECTS ? word % (1U << SB_MUTEX_CEILING_SHIFT) : word;
}

static inline bool sb_mutex_is_recursive(const pthread_mutex_t *mutex)
{
    return (SB_PEEK(mutex, __kind) & SB_MUTEX_TYPE_MASK) == PTHREAD_MUTEX_RECURSIVE;
}

/* Whether its holder's next unlock leaves it held. */
static inline bool sb_mutex_stays_held(const pthread_mutex_t *mutex)
{
    return SB_PEEK(mutex, __count) > 1 && sb_mutex_is_recursive(mutex);
}

static inline const int *sb_mutex_holder(const pthread_mutex_t *mutex)
{
    return &mutex->__data.__owner;
}

/* These two are 0 if the lock can be had at once. */
static inline unsigned sb_rwlock_bars_readers(const pthread_rwlock_t *lock)
{
    return SB_PEEK(lock, __readers) & SB_RWLOCK_WRITE_LOCKED;
}

static inline unsigned sb_rwlock_bars_writers(const pthread_rwlock_t *lock)
{
    return SB_PEEK(lock, __readers) & ~(unsigned)SB_RWLOCK_WRITE_PHASE;
}

/* Whether readers go ahead of the writer that waits. */
static inline bool sb_rwlock_lets_readers_pass(const pthread_rwlock_t *lock)
{
    return !(SB_PEEK(lock, __readers) & SB_RWLOCK_WRITE_PHASE) &&
           SB_PEEK(lock, __flags) != PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP;
}

/* Whether other readers hold it beside the caller. */
static inline bool sb_rwlock_stays_held(const pthread_rwlock_t *lock)
{
    unsigned word = SB_PEEK(lock, __readers);

    return !(word & SB_RWLOCK_WRITE_PHASE) && word >> SB_RWLOCK_READER_SHIFT > 1;
}

static inline const int *sb_rwlock_holder(const pthread_rwlock_t *lock)
{
    return &lock->__data.__cur_writer;
}

#else

#define sb_mutex_word(mutex) ((void)(mutex), 1U)
#define sb_mutex_can_be_tried(mutex) ((void)(mutex), true)
#define sb_mutex_state(mutex) ((void)(mutex), 2U)
#define sb_mutex_is_recursive(mutex) ((void)(mutex), false)
#define sb_mutex_stays_held(mutex) ((void)(mutex), false)
#define sb_mutex_holder(mutex) ((void)(mutex), ((const int *)NULL))
#define sb_rwlock_bars_readers(lock) ((void)(lock), 1U)
#define sb_rwlock_bars_writers(lock) ((void)(lock), 1U)
#define sb_rwlock_lets_readers_pass(lock) ((void)(lock), false)
#define sb_rwlock_stays_held(lock) ((void)(lock), false)
#define sb_rwlock_holder(lock) ((void)(lock), ((const int *)NULL))

#endif

#endif
