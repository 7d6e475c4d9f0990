/* Steps that CFI cannot make. A wrong frame is worse than a cut stack, so each guess is checked
 * against the caller's code, and a failed one leaves the position as it was. */
#ifndef SB_UNWIND_GUESS_H
#define SB_UNWIND_GUESS_H

#include "unwind/step.h"

/* Moves to the caller, by CFI or else by one of the following. */
enum sb_step sb_step(struct sb_stepper *stepper, struct sb_position *position);

/* For code in a module: by a traced rule, or else by the frame pointer. */
enum sb_step sb_guess_without_cfi(struct sb_stepper *stepper, struct sb_position *position,
                                  const struct sb_rule *rule);

/* For code that cannot be read. */
enum sb_step sb_guess_by_frame_pointer(struct sb_stepper *stepper, struct sb_position *position);

/* For CFI that needs the frame pointer or link register of a blocked thread. */
enum sb_step sb_guess_missing_register(struct sb_stepper *stepper, struct sb_position *position);

#endif
