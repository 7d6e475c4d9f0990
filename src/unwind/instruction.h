/* Machine code, decoded just enough to follow control flow, SP and the frame pointer. */
#ifndef SB_UNWIND_INSTRUCTION_H
#define SB_UNWIND_INSTRUCTION_H

#include "modules/elf_image.h"

enum sb_flow {
    SB_FLOW_NEXT,
    SB_FLOW_CALL, /* to `target` */
    SB_FLOW_COMPUTED_CALL,
    SB_FLOW_BRANCH,        /* to `target` or on */
    SB_FLOW_JUMP,          /* to `target` */
    SB_FLOW_STUB_JUMP,     /* to another function, as a PLT entry does */
    SB_FLOW_COMPUTED_JUMP, /* within this function or to another */
    SB_FLOW_RETURN,
    SB_FLOW_TRAP,
};

enum sb_sp_source { SB_SP_FROM_SP, SB_SP_FROM_FP, SB_SP_LOST };

enum sb_transfer { SB_TRANSFER_NONE, SB_TRANSFER_STORE, SB_TRANSFER_LOAD, SB_TRANSFER_ADDRESS };

/* A register is stored at, loaded from or pointed to SP + offset. */
struct sb_stack_access {
    enum sb_transfer transfer;
    int64_t offset;
    bool is_from_fp; /* the base is the frame pointer instead */
};

/* Takes effect in this order: SP is taken from its source, the accesses happen, SP changes. */
struct sb_instruction {
    unsigned length;
    enum sb_flow flow;
    uint64_t target; /* a file address */
    enum sb_sp_source sp_source;
    struct sb_stack_access frame_pointer, link_register;
    int64_t sp_change;
    bool pushes_argument; /* it pushes something other than a register that must be preserved */
};

/* Returns false if there is no code at the address, or none that is understood. */
bool sb_instruction_decode(struct sb_elf_image *image, uint64_t file_address,
                           struct sb_instruction *out);

/* Finds a call that ends at `return_address`, a file address. */
bool sb_instruction_call_before(struct sb_elf_image *image, uint64_t return_address,
                                struct sb_instruction *out);

/* Code that a library or the kernel plants as a return address, or that starts a stack without CFI.
 */
enum sb_landmark_kind {
    SB_LANDMARK_SIGNAL_RETURN,
    SB_LANDMARK_FIBER_ROOT,
    SB_LANDMARK_THREAD_ROOT
};

struct sb_landmark {
    enum sb_landmark_kind kind;
    const char *code;
    uint8_t length;
    uint8_t address_offset; /* where in the code the return address points */
};

/* The last has length 0. */
extern const struct sb_landmark sb_landmarks[];

#endif
