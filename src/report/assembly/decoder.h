/* Turns machine code into text. Capstone takes milliseconds to load, so it sits in a module that is
 * opened only when used. */
#ifndef SB_REPORT_ASSEMBLY_DECODER_H
#define SB_REPORT_ASSEMBLY_DECODER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SB_DECODER_FILE "stackbeat-disassembler.so"
#define SB_DECODER_SYMBOL "sb_decoder_module"

struct sb_decoded {
    size_t size; /* at least 1 */
    char text[200];
    bool is_call;
    uint64_t target; /* of a direct call or jump; otherwise 0 */
    uint64_t slot;   /* where a call or jump reads its target, if that is fixed; otherwise 0 */
};

struct sb_decoder;

struct sb_decoder_module {
    /* `machine` is EM_X86_64 or EM_AARCH64. Returns NULL without memory. */
    struct sb_decoder *(*create)(unsigned machine);
    void (*destroy)(struct sb_decoder *decoder);
    /* An instruction that Capstone does not know is given as its bytes. */
    void (*decode)(struct sb_decoder *decoder, const uint8_t *code, size_t size, uint64_t address,
                   struct sb_decoded *out);
};

#endif
