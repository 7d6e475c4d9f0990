/* Signal actions and masks as the kernel has them, without libc. Everything here is
 * async-signal-safe. */
#ifndef SB_CAPTURE_SIGNAL_ACTION_H
#define SB_CAPTURE_SIGNAL_ACTION_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* Timers use signals that libc reserves for itself. A program cannot block, reset, handle or wait
 * for them through libc, and libc's own handlers ignore a timer's. The kernel drops a pending timer
 * signal on exec. The two differ so that a program can run under both at once. */
#ifdef __GLIBC__
enum { SB_AGENT_SIGNAL = 32 }; /* libc takes it back at the first pthread_cancel() */
#else
enum { SB_AGENT_SIGNAL = 33 };
#endif
enum { SB_LIBRARY_SIGNAL = 33 }; /* glibc takes it at the first pthread_create() */

enum { SB_FLAG_RESTORER = 0x04000000 };

#define SB_SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

typedef void sb_signal_handler(int number, siginfo_t *info, void *context);

/* The kernel's struct sigaction. */
struct sb_signal_action {
    sb_signal_handler *handler;
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

/* The bits of a sigset_t that the kernel uses. */
static inline uint64_t *sb_signal_bits(const sigset_t *set)
{
    return (uint64_t *)(uintptr_t)set;
}

/* An action that runs `handler` on the alternate stack, with every signal blocked. */
struct sb_signal_action sb_signal_own_action(sb_signal_handler *handler);

/* rt_sigaction(). Either pointer may be NULL. */
int sb_signal_swap(int number, const struct sb_signal_action *action,
                   struct sb_signal_action *before);

static inline bool sb_is_function(sb_signal_handler *handler)
{
    return (uintptr_t)handler > (uintptr_t)SIG_IGN;
}

/* Queues a signal that the calling thread has taken for it again. */
void sb_signal_resend(int number, const siginfo_t *info);

/* In a handler that has interrupted one of ours: the signal comes again when that one is over. */
void sb_signal_put_off(int number, const siginfo_t *info, ucontext_t *context);

/* sigprocmask() for all signals, reserved ones too. Returns the mask before the change. */
uint64_t sb_signal_mask(int how, uint64_t mask);

#endif
