/* Call frame information (DWARF 5 section 6.4): entries, and the row that they give an address. */
#ifndef SB_MODULES_CFI_ROW_H
#define SB_MODULES_CFI_ROW_H

#include "base/byte_reader.h"
#include "capture/snapshot.h"

/* Where the caller's value of a register is. */
enum sb_place {
    SB_PLACE_SAME,
    SB_PLACE_UNDEFINED,
    SB_PLACE_AT_OFFSET,     /* in memory at CFA + operand */
    SB_PLACE_IS_OFFSET,     /* it is CFA + operand */
    SB_PLACE_REGISTER,      /* in the register numbered operand */
    SB_PLACE_AT_EXPRESSION, /* the operand locates an expression in the section */
    SB_PLACE_IS_EXPRESSION,
};

enum { SB_CFA_UNSET = 0xfe, SB_CFA_EXPRESSION = 0xff };

struct sb_cfi_row {
    uint8_t cfa_register; /* or one of the two values above */
    uint8_t place[SB_REG_COUNT];
    int32_t cfa_offset, cfa_expression;
    int32_t operand[SB_REG_COUNT];
};

struct sb_cie {
    uint64_t offset; /* in its section */
    uint64_t code_alignment;
    int64_t data_alignment;
    uint8_t return_column, address_encoding;
    bool is_valid, has_augmentation_data, is_signal_frame;
    struct sb_byte_reader instructions;
    struct sb_cfi_row initial_row;
};

struct sb_fde {
    uint64_t start, limit; /* file addresses */
    const struct sb_cie *cie;
    struct sb_byte_reader instructions;
    const unsigned char *section; /* where operands that locate expressions count from */
    uint64_t section_address;
};

/* A row and the file addresses [start, limit) for which it holds. */
struct sb_cfi_span {
    uint64_t start, limit;
    struct sb_cfi_row row;
};

/* Reads a pointer in a DW_EH_PE encoding. `address` is the file address of its first byte. */
uint64_t sb_cfi_read_pointer(struct sb_byte_reader *reader, uint8_t encoding, uint64_t address);

/* Fills in the CIE's initial row. Both return false if the instructions are corrupt. */
bool sb_cfi_run_cie(struct sb_cie *cie, const unsigned char *section);
bool sb_cfi_run_fde(const struct sb_fde *fde, uint64_t file_address, struct sb_cfi_span *out);

/* The bytes of an expression that a row of this FDE refers to. */
struct sb_byte_reader sb_cfi_expression(const struct sb_fde *fde, int32_t operand);

#endif
