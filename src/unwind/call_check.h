/* Evidence for a guessed caller: the instruction before its return address must be a call, and one
 * that could have led to the callee. */
#ifndef SB_UNWIND_CALL_CHECK_H
#define SB_UNWIND_CALL_CHECK_H

#include "unwind/step.h"

enum sb_evidence {
    SB_CALL_ABSENT,     /* no call ends there */
    SB_CALL_ELSEWHERE,  /* it calls a function that never jumps to the callee */
    SB_CALL_UNREADABLE, /* the caller is in no module, or in one without contents */
    SB_CALL_POSSIBLE,   /* through a pointer, a stub or tail calls; or it is a planted address */
    SB_CALL_DIRECT,
};

enum sb_evidence sb_call_evidence(const struct sb_position *caller,
                                  const struct sb_position *callee);

/* Whether the caller's call is one through a pointer. */
bool sb_call_is_computed(const struct sb_position *caller);

/* Walks on from a guessed caller by CFI, and checks every call on the way. The remains of earlier
 * calls fail this where they meet the live frames. `*revisit` gets the first frame in the callee's
 * own function, or one without a mapping. */
bool sb_call_chain_holds(struct sb_stepper *stepper, const struct sb_position *caller,
                         const struct sb_position *callee, struct sb_position *revisit);

#endif
