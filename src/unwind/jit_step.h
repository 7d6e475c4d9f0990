/* Leaves the frames of generated code that the frame pointer does not describe. */
#ifndef SB_UNWIND_JIT_STEP_H
#define SB_UNWIND_JIT_STEP_H

#include "unwind/unwinder.h"

/* For a function that was interrupted at its first instruction. */
bool sb_jit_step_from_entry(struct sb_cursor *cursor);

/* For the few instructions that CPython's -X perf puts around each call of its interpreter. They
 * keep all the registers that a callee must. */
bool sb_jit_step_from_trampoline(struct sb_cursor *cursor);

#endif
