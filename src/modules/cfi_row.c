#include "modules/cfi_row.h"

#include <dwarf.h>

enum { MAX_REMEMBERED_ROWS = 16 };

struct machine {
    const struct sb_fde *fde;
    struct sb_byte_reader input;
    struct sb_cfi_row *row;
    size_t remembered_count;
    struct sb_cfi_row *remembered;
};

uint64_t sb_cfi_read_pointer(struct sb_byte_reader *reader, uint8_t encoding, uint64_t address)
{
    uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? address : 0;

    if ((encoding & 0x70) > DW_EH_PE_pcrel)
        sb_byte_reader_fail(reader);
    switch (encoding & 0x0f) {
    case DW_EH_PE_sdata4:
        return base + (uint64_t)sb_read_signed(reader, 4);
    case DW_EH_PE_udata4:
        return base + sb_read_unsigned(reader, 4);
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return base + sb_read_unsigned(reader, 8);
    case DW_EH_PE_sdata2:
        return base + (uint64_t)sb_read_signed(reader, 2);
    case DW_EH_PE_udata2:
        return base + sb_read_unsigned(reader, 2);
    case DW_EH_PE_sleb128:
        return base + (uint64_t)sb_read_sleb128(reader);
    case DW_EH_PE_uleb128:
        return base + sb_read_uleb128(reader);
    default:
        sb_byte_reader_fail(reader);
        return 0;
    }
}

static inline int32_t narrow(struct machine *machine, uint64_t value)
{
    if ((int64_t)value != (int32_t)value)
        sb_byte_reader_fail(&machine->input);
    return (int32_t)value;
}

static inline uint64_t read_factored(struct machine *machine, bool is_signed)
{
    return sb_read_leb128(&machine->input, is_signed) * (uint64_t)machine->fde->cie->data_alignment;
}

/* Skips an expression and returns where it is. */
static inline uint64_t read_expression(struct machine *machine)
{
    uint64_t offset = (uint64_t)(machine->input.next - machine->fde->section);

    sb_read_block(&machine->input);
    return offset;
}

/* Vector and floating-point registers have rules too, which no walk needs. */
static inline void set_place(struct machine *machine, uint64_t number, enum sb_place place,
                             uint64_t operand)
{
    if (number < SB_REG_COUNT) {
        machine->row->place[number] = (uint8_t)place;
        machine->row->operand[number] = narrow(machine, operand);
    }
}

static inline void restore(struct machine *machine, uint64_t number)
{
    const struct sb_cfi_row *initial = &machine->fde->cie->initial_row;

    if (number < SB_REG_COUNT)
        set_place(machine, number, initial->place[number], (uint64_t)initial->operand[number]);
}

static inline void read_cfa_register(struct machine *machine)
{
    uint64_t number = sb_read_uleb128(&machine->input);

    machine->row->cfa_register = number < SB_REG_COUNT ? (uint8_t)number : SB_CFA_UNSET;
}

/* Runs an instruction whose first operand is the register that it gives a rule. */
static inline void run_register_rule(struct machine *machine, uint8_t opcode)
{
    uint64_t number = sb_read_uleb128(&machine->input);

    switch (opcode) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        set_place(machine, number, SB_PLACE_AT_OFFSET,
                  read_factored(machine, opcode == DW_CFA_offset_extended_sf));
        break;
    case DW_CFA_GNU_negative_offset_extended:
        set_place(machine, number, SB_PLACE_AT_OFFSET, -read_factored(machine, false));
        break;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        set_place(machine, number, SB_PLACE_IS_OFFSET,
                  read_factored(machine, opcode == DW_CFA_val_offset_sf));
        break;
    case DW_CFA_restore_extended:
        restore(machine, number);
        break;
    case DW_CFA_undefined:
        set_place(machine, number, SB_PLACE_UNDEFINED, 0);
        break;
    case DW_CFA_same_value:
        set_place(machine, number, SB_PLACE_SAME, 0);
        break;
    case DW_CFA_register:
        set_place(machine, number, SB_PLACE_REGISTER, sb_read_uleb128(&machine->input));
        break;
    case DW_CFA_expression:
        set_place(machine, number, SB_PLACE_AT_EXPRESSION, read_expression(machine));
        break;
    case DW_CFA_val_expression:
        set_place(machine, number, SB_PLACE_IS_EXPRESSION, read_expression(machine));
        break;
    default:
        sb_byte_reader_fail(&machine->input);
    }
}

/* Runs one instruction and returns the location that follows it. */
static inline uint64_t run_instruction(struct machine *machine, uint64_t location)
{
    const struct sb_fde *fde = machine->fde;
    struct sb_byte_reader *input = &machine->input;
    struct sb_cfi_row *row = machine->row;
    const uint8_t opcode = sb_read_byte(input);

    switch (opcode) {
    case DW_CFA_advance_loc ... DW_CFA_advance_loc + 0x3f:
        return location + (opcode & 0x3f) * fde->cie->code_alignment;
    case DW_CFA_advance_loc1:
        return location + sb_read_unsigned(input, 1) * fde->cie->code_alignment;
    case DW_CFA_advance_loc2:
        return location + sb_read_unsigned(input, 2) * fde->cie->code_alignment;
    case DW_CFA_advance_loc4:
        return location + sb_read_unsigned(input, 4) * fde->cie->code_alignment;
    case DW_CFA_set_loc: {
        struct sb_byte_reader pointer = *input; /* a copy, so that `input` can stay in registers */

        location =
            sb_cfi_read_pointer(&pointer, fde->cie->address_encoding,
                                fde->section_address + (uint64_t)(input->next - fde->section));
        *input = pointer;
        break;
    }
    case DW_CFA_offset ... DW_CFA_offset + 0x3f:
        set_place(machine, opcode & 0x3f, SB_PLACE_AT_OFFSET, read_factored(machine, false));
        break;
    case DW_CFA_restore ... DW_CFA_restore + 0x3f:
        restore(machine, opcode & 0x3f);
        break;
    case DW_CFA_def_cfa:
        read_cfa_register(machine);
        /* fall through */
    case DW_CFA_def_cfa_offset:
        row->cfa_offset = narrow(machine, sb_read_uleb128(input));
        break;
    case DW_CFA_def_cfa_sf:
        read_cfa_register(machine);
        /* fall through */
    case DW_CFA_def_cfa_offset_sf:
        row->cfa_offset = narrow(machine, read_factored(machine, true));
        break;
    case DW_CFA_def_cfa_register:
        read_cfa_register(machine);
        break;
    case DW_CFA_def_cfa_expression:
        row->cfa_register = SB_CFA_EXPRESSION;
        row->cfa_expression = narrow(machine, read_expression(machine));
        break;
    case DW_CFA_remember_state:
        if (machine->remembered_count < MAX_REMEMBERED_ROWS)
            machine->remembered[machine->remembered_count++] = *row;
        else
            sb_byte_reader_fail(input);
        break;
    case DW_CFA_restore_state:
        if (machine->remembered_count > 0)
            *row = machine->remembered[--machine->remembered_count];
        else
            sb_byte_reader_fail(input);
        break;
    case DW_CFA_GNU_args_size:
        sb_read_uleb128(input);
        break;
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state: /* every return address is stripped, signed or not */
        break;
    default:
        run_register_rule(machine, opcode);
    }
    return location;
}

bool sb_cfi_run_fde(const struct sb_fde *fde, uint64_t file_address, struct sb_cfi_span *out)
{
    struct sb_cfi_row remembered[MAX_REMEMBERED_ROWS];
    struct machine machine = { fde, fde->instructions, &out->row, 0, remembered };
    uint64_t location = fde->start, limit = fde->limit;

    out->row = fde->cie->initial_row;
    while (sb_bytes_left(&machine.input)) {
        uint64_t next = run_instruction(&machine, location);

        if (next > file_address) {
            limit = next < limit ? next : limit;
            break;
        }
        if (next < location)
            return false;
        location = next;
    }
    out->start = location;
    out->limit = limit;
    return !machine.input.failed;
}

bool sb_cfi_run_cie(struct sb_cie *cie, const unsigned char *section)
{
    const struct sb_fde whole = { .cie = cie,
                                  .instructions = cie->instructions,
                                  .section = section };
    struct sb_cfi_span span;

    cie->initial_row = (struct sb_cfi_row){ .cfa_register = SB_CFA_UNSET };
    if (!sb_cfi_run_fde(&whole, 0, &span))
        return false;
    cie->initial_row = span.row;
    return true;
}

struct sb_byte_reader sb_cfi_expression(const struct sb_fde *fde, int32_t operand)
{
    const unsigned char *start = fde->section + operand;
    const struct sb_byte_reader *own = &fde->instructions;
    bool is_own = start >= own->next && start < own->end;
    struct sb_byte_reader rest = { start, is_own ? own->end : fde->cie->instructions.end, false };

    return sb_read_block(&rest);
}
