/* The unwinder that walks through generated code. */
#ifndef SB_UNWIND_JIT_H
#define SB_UNWIND_JIT_H

#include "modules/jit.h"
#include "unwind/unwinder.h"

/* To be added to a chain. All its walks must use one module cache. */
struct sb_unwinder sb_jit_unwinder(struct sb_jit *jit);

#endif
