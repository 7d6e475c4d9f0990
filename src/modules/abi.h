/* What the calling convention and the kernel fix about frames on each CPU. */
#ifndef SB_MODULES_ABI_H
#define SB_MODULES_ABI_H

#include "capture/snapshot.h"

#if defined(__x86_64__)

enum {
    SB_RETURN_COLUMN = SB_REG_PC, /* the register whose rule gives the return address */
    SB_CALL_PUSH_BYTES = 8,       /* what a call instruction puts on the stack */
    SB_SIGNAL_CONTEXT_OFFSET = 0, /* from a signal trampoline's SP to the ucontext_t */
};

/* The registers that a function preserves, ending with the frame pointer and the return column. */
#define SB_SAVED_REGISTERS 3, 12, 13, 14, 15, SB_REG_FP, SB_RETURN_COLUMN

static inline uint64_t sb_strip_return_address(uint64_t address)
{
    return address;
}

#elif defined(__aarch64__)

enum { SB_RETURN_COLUMN = SB_REG_LR, SB_CALL_PUSH_BYTES = 0, SB_SIGNAL_CONTEXT_OFFSET = 128 };

#define SB_SAVED_REGISTERS 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, SB_REG_FP, SB_RETURN_COLUMN

/* Removes a pointer authentication code, whose width only the CPU knows. */
static inline uint64_t sb_strip_return_address(uint64_t address)
{
    register uint64_t link __asm__("x30") = address;

    __asm__("hint 7" : "+r"(link)); /* xpaclri, which a CPU without the feature ignores */
    return link;
}

#endif

static const uint8_t sb_saved_registers[] = { SB_SAVED_REGISTERS };

enum { SB_SAVED_REGISTER_COUNT = sizeof sb_saved_registers };

/* A frame pointer points to one of these. */
struct sb_frame_record {
    uint64_t frame_pointer, return_address;
};

#endif
