/* The program's signal actions, where the kernel has a handler of ours in their place: for the
 * signals of our clocks, and for SA_ONSTACK handlers, which must not run on our signal stacks.
 * Everything here is async-signal-safe. */
#ifndef SB_CAPTURE_PROGRAM_SIGNALS_H
#define SB_CAPTURE_PROGRAM_SIGNALS_H

#include "capture/signal_action.h"

/* Installs `handler` and keeps the action that it displaces as the program's. With `if_unused`,
 * only a default action is displaced. Returns whether the kernel now has `handler`. */
bool sb_program_signal_take(int number, sb_signal_handler *handler, bool if_unused);

/* Takes the signal too, for the same handler, but only once and not if it is ignored. Returns
 * whether the kernel has that handler now. */
bool sb_program_signal_hold(int number);

/* Those of setitimer()'s CPU timers, whose handlers we stand in for too. */
static inline bool sb_is_cpu_timer_signal(int number)
{
    return number == SIGPROF || number == SIGVTALRM;
}

/* Whether a handler of ours must stay on this signal, whatever the program sets. */
bool sb_program_signal_is_held(int number);

/* Put the two around a change of action. The first turns the program's action into the kernel's,
 * and returns what the second needs to turn the kernel's former action into the program's. Either
 * action may be NULL. */
struct sb_signal_action sb_program_action_install(int number, struct sb_signal_action *action);
void sb_program_action_reveal(const struct sb_signal_action *kept, struct sb_signal_action *seen);

/* The handler that the kernel or we would enter for this signal. */
sb_signal_handler *sb_program_handler(int number);

/* Treats an action that was set before the wrappers started, or inside libc, as any other. */
void sb_program_action_adopt(int number);

/* Gives the kernel the program's own handlers again, except for the signals of our clocks. */
void sb_program_actions_restore(void);

/* Ends a handler of ours by doing with the signal what the kernel would have done without us. The
 * last call is a tail call, so that no frame of ours stays on the program's stack. */
#define SB_FORWARD_SIGNAL(number, info, context)                            \
    sb_program_signal_forward(number, info, context, __builtin_dwarf_cfa(), \
                              (uintptr_t)__builtin_return_address(0))(number, info, context)
sb_signal_handler *sb_program_signal_forward(int number, siginfo_t *info, ucontext_t *context,
                                             const void *cfa, uintptr_t return_address);

#endif
