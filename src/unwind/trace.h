/* Unwind rules for code without CFI, from the instructions that lie between it and a return. */
#ifndef SB_UNWIND_TRACE_H
#define SB_UNWIND_TRACE_H

#include "modules/module_internal.h"

enum sb_trace_outcome {
    SB_TRACE_FOUND,
    SB_TRACE_LIKELY,    /* the row takes a jump through a pointer for a tail call */
    SB_TRACE_UNCLEAR,   /* no way out was found, but the frame pointer may give one */
    SB_TRACE_FRAMELESS, /* the code returns without the frame pointer, in a way not understood */
};

/* `file_address` is the next instruction to run: an interrupted one, or else one after a call.
 * The row covers the return address and the frame pointer only, and needs checking when used. */
enum sb_trace_outcome sb_trace_to_return(struct sb_module *module, uint64_t file_address,
                                         bool interrupted, struct sb_cfi_row *out);

/* The same for a short routine, with no guess about jumps through pointers. */
bool sb_trace_subroutine(struct sb_module *module, uint64_t file_address, bool interrupted,
                         struct sb_cfi_row *out);

#endif
