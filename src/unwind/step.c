#include "unwind/step.h"

#include "capture/cpu.h"
#include "unwind/expression.h"

enum { LOWEST_CODE_ADDRESS = 65536, ADDRESS_BITS = 56 };

enum sb_step sb_step_arrive(const struct sb_stepper *stepper, struct sb_position *position,
                            bool interrupted)
{
    const uint64_t pc = position->registers.value[SB_REG_PC];

    position->interrupted = interrupted;
    position->sp_is_estimate = false;
    sb_position_find_mapping(stepper, position);
    /* Code in no module may have been generated, but not at just any address. */
    if (!position->mapping && (pc < LOWEST_CODE_ADDRESS || pc >> ADDRESS_BITS ||
                               sb_stack_bytes(stepper->snapshot, pc, 1)))
        return SB_STEP_BAD_RULES;
    return SB_STEP_MOVED;
}

static enum sb_step failure_of(enum sb_evaluation evaluation)
{
    if (evaluation == SB_NEEDS_MEMORY)
        return SB_STEP_STACK_CUT;
    return evaluation == SB_NEEDS_REGISTER ? SB_STEP_NEEDS_REGISTER : SB_STEP_BAD_RULES;
}

/* One application of a row. */
struct row_frame {
    const struct sb_snapshot *snapshot;
    const struct sb_registers *registers;
    const struct sb_cfi_row *row;
    const struct sb_fde *fde;
    uint64_t cfa;
};

static enum sb_evaluation read_register(const struct row_frame *frame, uint64_t number,
                                        uint64_t *out)
{
    if (!sb_register_is_known(frame->registers, number))
        return SB_NEEDS_REGISTER;
    *out = frame->registers->value[number];
    return SB_EVALUATED;
}

static enum sb_evaluation find_cfa(struct row_frame *frame, bool sp_is_estimate)
{
    const struct sb_cfi_row *row = frame->row;
    uint8_t base = row->cfa_register;
    int64_t offset = row->cfa_offset;

    if (base == SB_CFA_UNSET)
        return SB_MALFORMED;
    if (base == SB_CFA_EXPRESSION)
        return sb_expression_evaluate(sb_cfi_expression(frame->fde, row->cfa_expression),
                                      frame->snapshot, frame->registers, NULL, &frame->cfa);
    /* The frame pointer points to where its old value is saved, which locates the frame too. */
    if (sp_is_estimate && base == SB_REG_SP) {
        if (row->place[SB_REG_FP] != SB_PLACE_AT_OFFSET)
            return SB_MALFORMED;
        base = SB_REG_FP;
        offset = -(int64_t)row->operand[SB_REG_FP];
    }

    enum sb_evaluation evaluation = read_register(frame, base, &frame->cfa);

    frame->cfa += (uint64_t)offset;
    return evaluation;
}

static enum sb_evaluation load_saved(const struct row_frame *frame, unsigned number,
                                     uint64_t address, uint64_t *out)
{
    if (sb_stack_read(frame->snapshot, address, sizeof *out, out))
        return SB_EVALUATED;
    /* In an epilogue, CFI goes on naming the slot of a register that has been popped. A copy
     * without the red zone lacks that slot, but the register has the value again. */
    if (number != SB_REG_PC &&
        frame->registers->value[SB_REG_SP] - address - 1 < (uint64_t)SB_RED_ZONE_BYTES + 1)
        return read_register(frame, number, out);
    return SB_NEEDS_MEMORY;
}

static enum sb_evaluation find_caller_value(const struct row_frame *frame, unsigned number,
                                            uint64_t *out)
{
    const enum sb_place place = frame->row->place[number];
    const int32_t operand = frame->row->operand[number];
    enum sb_evaluation evaluation = SB_EVALUATED;

    switch (place) {
    case SB_PLACE_SAME:
        *out = frame->cfa;
        return number == SB_REG_SP ? SB_EVALUATED : read_register(frame, number, out);
    case SB_PLACE_REGISTER:
        return read_register(frame, (uint64_t)operand, out);
    case SB_PLACE_AT_OFFSET:
    case SB_PLACE_IS_OFFSET:
        *out = frame->cfa + (uint64_t)(int64_t)operand;
        break;
    case SB_PLACE_AT_EXPRESSION:
    case SB_PLACE_IS_EXPRESSION:
        evaluation = sb_expression_evaluate(sb_cfi_expression(frame->fde, operand), frame->snapshot,
                                            frame->registers, &frame->cfa, out);
        break;
    default:
        return SB_MALFORMED;
    }
    /* After `leave` in a realigned frame, gcc's rule still finds the frame pointer through itself.
     */
    if (number == SB_REG_FP && place == SB_PLACE_AT_EXPRESSION && evaluation == SB_EVALUATED &&
        frame->row->cfa_register != SB_CFA_EXPRESSION &&
        *out == frame->registers->value[SB_REG_FP] &&
        *out - frame->registers->value[SB_REG_SP] >=
            frame->cfa - frame->registers->value[SB_REG_SP])
        return SB_EVALUATED;
    if (evaluation != SB_EVALUATED || place == SB_PLACE_IS_OFFSET ||
        place == SB_PLACE_IS_EXPRESSION)
        return evaluation;
    return load_saved(frame, number, *out, out);
}

/* `fde` may be NULL if the row has no expression. */
static enum sb_step step_by_row(struct sb_stepper *stepper, struct sb_position *position,
                                const struct sb_cfi_row *row, const struct sb_fde *fde)
{
    const unsigned return_column = fde ? fde->cie->return_column : SB_RETURN_COLUMN;
    const bool is_signal_frame = fde && fde->cie->is_signal_frame;
    struct row_frame frame = { stepper->snapshot, &position->registers, row, fde, 0 };
    struct sb_registers caller = { 0 };
    enum sb_evaluation evaluation = find_cfa(&frame, position->sp_is_estimate);

    /* Only a link register can hold the return address, and only until the frame calls. */
    if (row->place[return_column] == SB_PLACE_SAME &&
        (return_column == SB_REG_PC || !position->interrupted))
        return SB_STEP_BAD_RULES;
    for (unsigned number = 0; number < SB_REG_COUNT && evaluation == SB_EVALUATED; number++) {
        enum sb_evaluation found = find_caller_value(&frame, number, &caller.value[number]);

        if (found == SB_EVALUATED)
            caller.known |= SB_REG_BIT(number);
        else if (number == SB_REG_SP || number == return_column)
            evaluation = found;
    }
    if (evaluation != SB_EVALUATED)
        return failure_of(evaluation);
    /* The CFI of glibc's lazy binding on aarch64 counts from below the pair that the PLT pushed. */
    if (SB_CALL_PUSH_BYTES == 0 && row->place[return_column] == SB_PLACE_AT_OFFSET &&
        row->operand[return_column] == 8)
        caller.value[SB_REG_SP] += 16;
    /* A signal may have changed stacks; otherwise the caller's frame is further up. */
    if (!is_signal_frame &&
        caller.value[SB_REG_SP] < position->registers.value[SB_REG_SP] + !position->interrupted)
        return SB_STEP_BAD_RULES;
    sb_register_set(&caller, SB_REG_PC, sb_strip_return_address(caller.value[return_column]));
    position->registers = caller;
    return sb_step_arrive(stepper, position, is_signal_frame);
}

enum sb_step sb_step_by_row(struct sb_stepper *stepper, struct sb_position *position,
                            const struct sb_cfi_row *row)
{
    return step_by_row(stepper, position, row, NULL);
}

static enum sb_step leave_signal_frame(struct sb_stepper *stepper, struct sb_position *position)
{
    /* The general registers are near the start, and what follows them may not have been copied. */
    const size_t size = offsetof(ucontext_t, uc_mcontext) + (SB_REG_COUNT + 1) * sizeof(uint64_t);
    const uint64_t address = position->registers.value[SB_REG_SP] + SB_SIGNAL_CONTEXT_OFFSET;
    ucontext_t context;

    if (position->sp_is_estimate)
        return SB_STEP_UNKNOWN_CODE;
    if (!sb_stack_read(stepper->snapshot, address, size, &context))
        return SB_STEP_STACK_CUT;
    sb_cpu_save_registers(&context, position->registers.value);
    position->registers.known = SB_REG_ALL;
    return sb_step_arrive(stepper, position, true);
}

static enum sb_step step_by_fde(struct sb_stepper *stepper, struct sb_position *position)
{
    const uint64_t file_address = sb_position_file_address(position);
    struct sb_module_function function;
    struct sb_cfi_span span;

    if (!sb_module_find_function(position->mapping->module, file_address, &function) ||
        function.is_go || !sb_rule_run_fde(&function.fde, file_address, &span))
        return SB_STEP_BAD_RULES;
    return step_by_row(stepper, position, &span.row, &function.fde);
}

enum sb_step sb_step_by_rule(struct sb_stepper *stepper, struct sb_position *position,
                             const struct sb_rule *rule)
{
    struct sb_cfi_row row;

    switch (rule->kind) {
    case SB_RULE_TRACED:
    case SB_RULE_LIKELY:
        /* The trace follows no other register, so only a function without a frame has kept them. */
        if (rule->cfa_register != SB_REG_SP || rule->cfa_offset != SB_CALL_PUSH_BYTES)
            position->registers.known &= SB_REG_BIT(SB_REG_SP) | SB_REG_BIT(SB_REG_PC) |
                                         SB_REG_BIT(SB_REG_FP) | SB_REG_BIT(SB_RETURN_COLUMN);
        /* fall through */
    case SB_RULE_SIMPLE:
    case SB_RULE_FIXED:
        sb_rule_row(rule, &row);
        return step_by_row(stepper, position, &row, NULL);
    case SB_RULE_GENERAL:
        return step_by_fde(stepper, position);
    case SB_RULE_SIGNAL:
        return leave_signal_frame(stepper, position);
    case SB_RULE_ROOT:
        return SB_STEP_ROOT;
    case SB_RULE_FIBER_ROOT:
        return SB_STEP_FIBER_ROOT;
    case SB_RULE_OTHER_STACK:
        return SB_STEP_OTHER_STACK;
    case SB_RULE_CORRUPT:
        return SB_STEP_BAD_RULES;
    case SB_RULE_NOT_A_CALLER:
        return SB_STEP_FALSE_FRAME;
    default:
        return SB_STEP_UNKNOWN_CODE;
    }
}
