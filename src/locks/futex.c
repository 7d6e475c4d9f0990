/* The locks of Rust's standard library, parking_lot and Abseil sleep and wake through syscall().
 * So do their conditions and queues, which the reader tells from locks by the waiter's stack. */
#include "locks/locks.h"

#include <errno.h>
#include <sys/syscall.h>

enum { PRIVATE = 128, WAIT = 0, WAKE = 1, WAIT_BITSET = 9, ON_REAL_TIME = 256 };

/* Declared with all its arguments, which on both CPUs travel as a variadic function's do. */
SB_EXPORT long sb_wrap_syscall(long number, long a, long b, long c, long d, long e,
                               long f) __asm__("syscall");

__attribute__((noinline)) static long wait_on(long word, long operation, long expected,
                                              long timeout, long unused, long bits)
{
    struct sb_wait wait;

    sb_wait_begin(&wait, (const void *)word, SB_LOCK_FUTEX, timeout != 0, NULL, SB_CALL_SITE);
    long result = sb_next.syscall(SYS_futex, word, operation, expected, timeout, unused, bits);

    sb_wait_end(&wait, 0);
    return result;
}

/* The lock has been released by now. */
__attribute__((noinline)) static long wake(long word, long operation, long count)
{
    struct sb_release_blame release;

    sb_release_begin(&release, (const void *)word, SB_LOCK_FUTEX, true, SB_CALL_SITE);
    long result = sb_next.syscall(SYS_futex, word, operation, count, 0, 0, 0);

    sb_stack_copy_if_new(&release.stack, NULL);
    return result;
}

/* Each must be a tail call: after clone() or vfork(), this frame may be gone. */
long sb_wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    int operation = number == SYS_futex ? (int)b & ~ON_REAL_TIME : -1;

    if (operation == (PRIVATE | WAIT) || operation == (PRIVATE | WAIT_BITSET))
        return wait_on(a, b, c, d, e, f);
    if (operation == (PRIVATE | WAKE) && sb_is_hot((const void *)a))
        return wake(a, b, c);
    return sb_next.syscall(number, a, b, c, d, e, f);
}
