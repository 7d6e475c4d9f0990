/* A rule says how to leave the frame at an address. Rules are derived once and then cached. */
#ifndef SB_UNWIND_RULE_H
#define SB_UNWIND_RULE_H

#include "modules/abi.h"
#include "modules/module_internal.h"

enum sb_rule_kind {
    SB_RULE_SIMPLE,  /* the CFA counts from SP or the frame pointer, and the return address is saved
                      */
    SB_RULE_FIXED,   /* any other row that the rule can hold */
    SB_RULE_GENERAL, /* the row does not fit, so the CFI is run each time */
    SB_RULE_TRACED,  /* the row comes from the instructions */
    SB_RULE_LIKELY,  /* the same, if a jump through a pointer is a tail call */
    SB_RULE_NONE,    /* nothing is known but what the frame pointer may tell */
    SB_RULE_SIGNAL,  /* a signal trampoline */
    SB_RULE_ROOT,    /* the entry of the program or a thread */
    SB_RULE_FIBER_ROOT,   /* a return address that makecontext() or Boost planted */
    SB_RULE_OPAQUE,       /* the caller cannot be found */
    SB_RULE_OTHER_STACK,  /* the caller is on another stack */
    SB_RULE_CORRUPT,      /* the CFI cannot be read */
    SB_RULE_NOT_A_CALLER, /* no call returns here, so the frame before had wrong CFI */
};

enum { SB_SLOT_SAME = 0xff, SB_SLOT_UNKNOWN = 0xfe };
enum { SB_RULE_BLOCK_BYTES = 256, SB_RULE_ADDRESS_BITS = 40 };

struct __attribute__((aligned(32))) sb_rule {
    uint64_t key;        /* the module, and an aligned block of its code; 0 in an empty entry */
    uint8_t first, last; /* the addresses within that block for which the rule holds */
    uint8_t kind;
    uint8_t cfa_register;
    int32_t cfa_offset;
    uint32_t saved_bytes;                  /* saved registers lie in so many bytes below the CFA, */
    uint8_t slot[SB_SAVED_REGISTER_COUNT]; /* so many words from the bottom of those */
};

/* Sets all but the key. `file_address` is as in a frame: the last byte of a call, unless it was
 * interrupted. */
void sb_rule_derive(struct sb_module *module, uint64_t file_address, bool interrupted,
                    struct sb_rule *out);

/* sb_cfi_run_fde(), with a known fault of libc's CFI put right. */
bool sb_rule_run_fde(const struct sb_fde *fde, uint64_t file_address, struct sb_cfi_span *out);

/* The row of a rule that holds one. */
void sb_rule_row(const struct sb_rule *rule, struct sb_cfi_row *out);

/* Whether `return_address`, a file address, is one that libc or the kernel plants. */
bool sb_is_planted_return(struct sb_module *module, uint64_t return_address);

#endif
