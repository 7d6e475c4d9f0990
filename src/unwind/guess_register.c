/* The kernel tells only the SP and PC of a blocked thread. A function whose CFI counts from the
 * frame pointer is left by finding its frame record: the prologue says how far above SP that is,
 * unless the function moves SP again, as alloca() does. Then the stack is searched. */
#include "base/array.h"
#include "unwind/call_check.h"
#include "unwind/guess.h"
#include "unwind/instruction.h"

enum {
    MAX_PROLOGUE_INSTRUCTIONS = 64,
    MAX_ARGUMENT_BYTES = 512,
    MAX_CANDIDATES = 256
};
enum {
    RECORD_ALIGNMENT = SB_CALL_PUSH_BYTES ? 16 : 8
};

struct code {
    struct sb_image *image;
    uint64_t start, limit; /* of the function */
};

/* The least distance from SP up to the frame record, once the prologue has run. */
static uint64_t prologue_bytes(const struct code *code, uint64_t pc)
{
    struct sb_instruction instruction;
    uint64_t address = code->start;
    int64_t distance = 0;
    bool has_record = false;

    for (int i = 0; i < MAX_PROLOGUE_INSTRUCTIONS && address < pc; i++) {
        if (!sb_instruction_decode(code->image, address, &instruction))
            break;
        address += instruction.length;
        if (instruction.frame_pointer.transfer == SB_TRANSFER_ADDRESS && !has_record) {
            has_record = true;
            distance = instruction.frame_pointer.offset;
        } else if (has_record) {
            if (instruction.flow != SB_FLOW_NEXT || instruction.sp_source != SB_SP_FROM_SP ||
                instruction.sp_change > 0 || instruction.pushes_argument)
                break;
            distance -= instruction.sp_change;
        }
    }
    return (uint64_t)SB_MAX(distance, 0) / RECORD_ALIGNMENT * RECORD_ALIGNMENT;
}

/* Whether the code before `limit` moves SP by an amount that the prologue does not show. */
static bool has_variable_frame(const struct code *code, uint64_t limit)
{
    struct sb_instruction instruction;
    bool in_prologue = true;

    for (uint64_t address = code->start; address < limit; address += instruction.length) {
        if (!sb_instruction_decode(code->image, address, &instruction) ||
            instruction.sp_source == SB_SP_LOST ||
            (!in_prologue && instruction.sp_change < -MAX_ARGUMENT_BYTES))
            return true;
        in_prologue &= instruction.flow == SB_FLOW_NEXT;
        /* Probing a large frame takes a loop of page-sized steps. */
        if (instruction.sp_change == -4096)
            return true;
    }
    return false;
}

/* Steps as if the frame pointer were `fp`, and says how well the caller fits. */
static enum sb_evidence try_record(struct sb_stepper *stepper, const struct sb_position *position,
                                   uint64_t fp, struct sb_position *caller)
{
    struct sb_frame_record record = { 0 };

    sb_stack_read(stepper->snapshot, fp, sizeof record, &record);
    if (!sb_address_space_find(stepper->space, sb_strip_return_address(record.return_address)))
        return SB_CALL_ABSENT;
    *caller = *position;
    sb_register_set(&caller->registers, SB_REG_FP, fp);
    if (sb_step_by_cfi(stepper, caller, sb_position_rule(stepper, position)) != SB_STEP_MOVED)
        return SB_CALL_ABSENT;
    return sb_call_evidence(caller, position);
}

/* The space that alloca() gave may still hold the frames of calls made before it. */
static bool is_live_record(struct sb_stepper *stepper, const struct code *code,
                           const struct sb_position *caller, const struct sb_position *position,
                           enum sb_evidence evidence)
{
    struct sb_position revisit;

    if (!sb_call_chain_holds(stepper, caller, position, &revisit))
        return false;
    return evidence == SB_CALL_DIRECT || !revisit.mapping ||
           has_variable_frame(code, sb_position_file_address(&revisit));
}

static enum sb_step find_frame_record(struct sb_stepper *stepper, struct sb_position *position,
                                      const struct code *code)
{
    const uint64_t lowest = position->registers.value[SB_REG_SP] +
                            prologue_bytes(code, sb_position_file_address(position));
    struct sb_position caller;

    if (try_record(stepper, position, lowest, &caller) == SB_CALL_DIRECT) {
        *position = caller;
        return SB_STEP_MOVED;
    }

    const bool is_variable = has_variable_frame(code, code->limit);
    unsigned candidates = 0;

    for (uint64_t fp = lowest; is_variable || fp - lowest <= MAX_ARGUMENT_BYTES; fp += 8) {
        if (!sb_stack_bytes(stepper->snapshot, fp, sizeof(struct sb_frame_record)))
            return SB_STEP_STACK_CUT;

        enum sb_evidence evidence = try_record(stepper, position, fp, &caller);

        if (evidence < SB_CALL_POSSIBLE)
            continue;
        if ((!is_variable && fp == lowest) ||
            is_live_record(stepper, code, &caller, position, evidence)) {
            *position = caller;
            return SB_STEP_MOVED;
        }
        if (++candidates == MAX_CANDIDATES)
            break;
    }
    return SB_STEP_UNKNOWN_CODE;
}

enum sb_step sb_guess_missing_register(struct sb_stepper *stepper, struct sb_position *position)
{
    struct sb_module *module = position->mapping->module;
    struct code code = { .image = &module->image };

    if (sb_register_is_known(&position->registers, SB_REG_FP) ||
        !sb_module_function_bounds(module, sb_position_file_address(position), &code.start,
                                   &code.limit))
        return SB_STEP_UNKNOWN_CODE;
    return find_frame_record(stepper, position, &code);
}
