/* Unwind rules for code without CFI, from the instructions that lie between it and a return. */
#ifndef SB_UNWIND_TRACE_H
#define SB_UNWIND_TRACE_H

#include "unwind/module_internal.h"

/* `file_address` is the next instruction to run: an interrupted one, or else one after a call.
 * The row covers the return address and the frame pointer only, and needs checking when used. */
bool sb_trace_to_return(struct sb_module *module, uint64_t file_address, bool interrupted,
                        struct sb_cfi_row *out);

#endif
