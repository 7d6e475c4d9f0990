/* A function's instructions, with their weights, source lines, jump targets and callees. */
#ifndef SB_REPORT_ASSEMBLY_ASSEMBLY_H
#define SB_REPORT_ASSEMBLY_ASSEMBLY_H

#include "model/profile.h"

struct sb_symbolizer_options;

struct sb_listed_instruction {
    uint64_t address;    /* as in the ELF file */
    const char *text;    /* such as "jne 0x1189" */
    const char *callee;  /* what it calls or jumps to; for a pointer, what most samples found */
    const char *file;    /* its source file */
    const char *inlined; /* the inlined function that it is from */
    uint32_t line;       /* 0 if unknown, as a text is then empty */
    int32_t jump;        /* the index of the instruction that it jumps to, or -1 */
    bool is_jump_target;
    int64_t self, total; /* the total adds the calls that it made */
};

struct sb_sampled_instruction {
    uint32_t location, instruction;
};

struct sb_assembly {
    const char *function, *module;
    SB_ARRAY(struct sb_listed_instruction)
    instructions; /* by address; with every part that has samples */
    SB_ARRAY(struct sb_sampled_instruction) sampled;

    /* Private. It holds the texts. */
    struct sb_profile *scratch;
};

struct sb_disassembler;

/* `options` say where binaries and debug files are, and may be NULL. Both arguments must outlive
 * the disassembler, and it must outlive what it makes. */
int sb_disassembler_create(const struct sb_profile *profile,
                           const struct sb_symbolizer_options *options,
                           struct sb_disassembler **out);
void sb_disassembler_destroy(struct sb_disassembler *disassembler);

/* Reads the function that really holds a location. Release with sb_assembly_deinit(), even after a
 * failure. Failure: -ENOMEM; any other says that the code is in no file, or that the file is
 * missing or has changed. */
int sb_disassemble(struct sb_disassembler *disassembler, uint32_t location,
                   struct sb_assembly *out);
void sb_assembly_deinit(struct sb_assembly *assembly);

#endif
