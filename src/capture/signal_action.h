/* Taking a signal over from its owner, without libc. Everything here is async-signal-safe. */
#ifndef SB_CAPTURE_SIGNAL_ACTION_H
#define SB_CAPTURE_SIGNAL_ACTION_H

#include <signal.h>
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

/* Installs a handler that runs on the alternate stack with every signal blocked. The action it
 * displaces goes to *displaced, unless that is the same handler. */
int sb_signal_take(int number, sb_signal_handler *handler, struct sb_signal_action *displaced);

/* From a handler: does with this signal what the kernel would have done under `action`, up to
 * calling the action's handler. Returns that, or one that does nothing. End with the call, so that
 * no frame of ours stays on the stack. */
sb_signal_handler *sb_signal_forward(const struct sb_signal_action *action, int number,
                                     siginfo_t *info, const void *context);

/* Makes every SA_ONSTACK handler run with signal `number` blocked. */
void sb_signal_keep_off_alternate_stacks(int number);

/* sigprocmask() for all signals, reserved ones too. Returns the mask before the change. */
uint64_t sb_signal_mask(int how, uint64_t mask);

#endif
