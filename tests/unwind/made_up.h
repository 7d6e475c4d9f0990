/* A made-up process: one generated ELF file with hand-written CFI, and a stack to fill in. */
#ifndef SB_TESTS_UNWIND_MADE_UP_H
#define SB_TESTS_UNWIND_MADE_UP_H

#include "modules/abi.h"
#include "unwind/unwinder.h"

enum {
    CODE_START = 0x1000, /* a file address */
    FUNCTION_BYTES = 0x40,
    MAX_FUNCTIONS = 64,
    STACK_WORDS = 1024,
};

#define LOAD_BIAS UINT64_C(0x550000000000)
#define STACK_START UINT64_C(0x7f0000000000)

/* The runtime address of a place in the function of this number, and of a word of the stack. */
#define IN_FUNCTION(number, offset) (LOAD_BIAS + CODE_START + (number)*FUNCTION_BYTES + (offset))
#define STACK_WORD(index) (STACK_START + UINT64_C(8) * (index))

struct bytes {
    size_t size;
    unsigned char items[48];
};

#define BYTES(...)                              \
    {                                           \
        sizeof(unsigned char[]){ __VA_ARGS__ }, \
        {                                       \
            __VA_ARGS__                         \
        }                                       \
    }

enum cfi_section { EH_FRAME_WITH_INDEX, EH_FRAME, DEBUG_FRAME };

struct made_up {
    struct sb_module_cache *cache;
    struct sb_module *module;
    struct sb_address_space *space;
    struct sb_walker *walker;
    struct sb_unwinder_chain chain;
    struct sb_snapshot snapshot;
    uint64_t stack[STACK_WORDS];
};

/* Function 0 is a root, and function N has rules[N - 1] on top of: the CFA is SP + 16, with the
 * return address 8 below it. Offsets are factored by -8. The thread is in function 1, with SP at
 * the start of the stack. */
void made_up_init(struct made_up *process, enum cfi_section section, const struct bytes *rules,
                  size_t count);
void made_up_deinit(struct made_up *process);

/* Maps another such file in place of the process's. */
void made_up_load(struct made_up *process, enum cfi_section section, const struct bytes *rules,
                  size_t count);

struct sb_walk made_up_walk(struct made_up *process);

#endif
