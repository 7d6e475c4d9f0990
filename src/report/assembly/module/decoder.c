#include "report/assembly/decoder.h"

#include "base/array.h"

#include <capstone.h>
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { X86_MAX_BYTES = 15, AARCH64_BYTES = 4 };

struct sb_decoder {
    csh handle;
    cs_insn *instruction;
    bool is_x86;
};

static void destroy(struct sb_decoder *decoder)
{
    if (decoder->instruction)
        cs_free(decoder->instruction, 1);
    cs_close(&decoder->handle);
    free(decoder);
}

static struct sb_decoder *create(unsigned machine)
{
    struct sb_decoder *decoder = calloc(1, sizeof *decoder);
    bool is_x86 = machine == EM_X86_64;

    if (!decoder)
        return NULL;
    decoder->is_x86 = is_x86;
    if (cs_open(is_x86 ? CS_ARCH_X86 : CS_ARCH_ARM64, is_x86 ? CS_MODE_64 : CS_MODE_ARM,
                &decoder->handle) == CS_ERR_OK) {
        cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
        if (is_x86) /* as objdump, gdb and perf print it */
            cs_option(decoder->handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
        if ((decoder->instruction = cs_malloc(decoder->handle)))
            return decoder;
    }
    destroy(decoder);
    return NULL;
}

/* The bytes of a ModRM byte, and of the index and displacement that it calls for. */
static size_t operand_size(const uint8_t *code)
{
    unsigned mode = code[0] >> 6, has_index = (code[0] & 7) == 4, base = code[has_index] & 7;

    if (mode == 3)
        return 1;
    return 1 + has_index + (mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

/* Capstone lacks much of AVX-512 and later, which the C library's string functions use. All such
 * instructions share a layout, so decoding can go on after one. 1 if the bytes have another. */
static size_t unknown_x86_size(const uint8_t *bytes, size_t size)
{
    static const char prefixes[] = "\x2e\x3e\x64\x65\x66\x67\xf0\xf2\xf3";
    static const char with_immediate[] = "\x70\x71\x72\x73\xc2\xc4\xc5\xc6";
    uint8_t code[2 * X86_MAX_BYTES] = { 0 };
    size_t at = 0;
    unsigned map, opcode;

    memcpy(code, bytes, SB_MIN(size, X86_MAX_BYTES));
    while (code[at] && (strchr(prefixes, code[at]) || (code[at] & 0xf0) == 0x40))
        at++;
    switch (code[at]) {
    case 0x0f:
        map = code[at + 1] == 0x38 ? 2 : code[at + 1] == 0x3a ? 3 : 1;
        at += map == 1 ? 1 : 2;
        break;
    case 0xc5: /* VEX */
        map = 1;
        at += 2;
        break;
    case 0xc4: /* VEX, in three bytes */
    case 0x62: /* EVEX */
        map = code[at + 1] & 7;
        at += code[at] == 0xc4 ? 3 : 4;
        break;
    default:
        return 1;
    }
    opcode = code[at++];
    at += operand_size(&code[at]);
    return at + (map == 3 || (map == 1 && opcode && strchr(with_immediate, (int)opcode)));
}

static void spell_bytes(const uint8_t *code, struct sb_decoded *out)
{
    char *next = stpcpy(out->text, "(unknown)");

    for (size_t i = 0; i < out->size; i++)
        next += sprintf(next, " %02x", code[i]);
}

static void find_x86_target(const struct sb_decoder *decoder, struct sb_decoded *out)
{
    const cs_insn *instruction = decoder->instruction;
    const cs_x86_op *operand = &instruction->detail->x86.operands[0];

    out->is_call = instruction->id == X86_INS_CALL;
    if (instruction->detail->x86.op_count != 1 ||
        !(out->is_call || cs_insn_group(decoder->handle, instruction, CS_GRP_JUMP)))
        return;
    if (operand->type == X86_OP_IMM)
        out->target = (uint64_t)operand->imm;
    else if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP)
        out->slot = instruction->address + instruction->size + (uint64_t)operand->mem.disp;
}

static void find_aarch64_target(const cs_insn *instruction, struct sb_decoded *out)
{
    const cs_arm64 *detail = &instruction->detail->arm64;
    unsigned id = instruction->id;

    out->is_call = id == ARM64_INS_BL || id == ARM64_INS_BLR;
    if (detail->op_count && (id == ARM64_INS_B || id == ARM64_INS_BL || id == ARM64_INS_CBZ ||
                             id == ARM64_INS_CBNZ || id == ARM64_INS_TBZ || id == ARM64_INS_TBNZ))
        out->target = (uint64_t)detail->operands[detail->op_count - 1].imm;
}

static void decode(struct sb_decoder *decoder, const uint8_t *code, size_t size, uint64_t address,
                   struct sb_decoded *out)
{
    const cs_insn *instruction = decoder->instruction;
    const uint8_t *next = code;
    size_t left = size;
    bool is_known = cs_disasm_iter(decoder->handle, &next, &left, &address, decoder->instruction);

    *out = (struct sb_decoded){ .size = size - left };
    /* Capstone 4 also takes some EVEX instructions for others, of another length. */
    if (!is_known ||
        (decoder->is_x86 && *code == 0x62 && out->size != unknown_x86_size(code, size))) {
        out->size = decoder->is_x86 ? unknown_x86_size(code, size) : AARCH64_BYTES;
        out->size = SB_MIN(out->size, size);
        spell_bytes(code, out);
        return;
    }
    snprintf(out->text, sizeof out->text, "%s%s%s", instruction->mnemonic,
             *instruction->op_str ? " " : "", instruction->op_str);
    if (decoder->is_x86)
        find_x86_target(decoder, out);
    else
        find_aarch64_target(instruction, out);
}

__attribute__((visibility("default")))
const struct sb_decoder_module sb_decoder_module = { create, destroy, decode };
