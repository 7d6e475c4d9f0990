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

/* Looks at the call alone, so it never answers SB_CALL_ELSEWHERE. */
enum sb_evidence sb_call_quick_evidence(const struct sb_position *caller,
                                        const struct sb_position *callee);

/* Also follows the jumps of the function that is called. */
enum sb_evidence sb_call_evidence(const struct sb_position *caller,
                                  const struct sb_position *callee);

/* Whether plain jumps lead from the target of the call to the callee. */
bool sb_call_surely_leads_to(const struct sb_position *caller, const struct sb_position *callee);

/* Whether the caller's call is one through a pointer. */
bool sb_call_is_computed(const struct sb_position *caller);

enum { SB_CALL_CHAIN_MAX_FRAMES = 24 };

/* The frames above a guessed caller. */
struct sb_call_chain {
    enum { SB_CHAIN_BROKEN, SB_CHAIN_UNDECIDED, SB_CHAIN_HOLDS } verdict;
    uint64_t stack_pointers[SB_CALL_CHAIN_MAX_FRAMES];
    size_t count;
    uint64_t revisit; /* the file address of the first frame in the callee's function, or 0 */
};

/* Walks on from a guessed caller and checks every call on the way. The remains of earlier calls
 * fail this where they meet the live frames. */
void sb_call_chain_check(struct sb_stepper *stepper, const struct sb_position *caller,
                         const struct sb_position *callee, struct sb_call_chain *out);

#endif
