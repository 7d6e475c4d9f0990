/* The kernel tells only the SP and PC of a blocked thread. A function whose CFI counts from the
 * frame pointer is left by finding its frame record: the prologue says how far above SP that is,
 * unless the function moves SP again, as alloca() does. Then the stack is searched. */
#include "base/array.h"
#include "unwind/call_check.h"
#include "unwind/guess.h"
#include "unwind/instruction.h"

enum { MAX_PROLOGUE_INSTRUCTIONS = 64, MAX_ARGUMENT_BYTES = 512, MAX_CANDIDATES = 256 };
enum { RECORD_ALIGNMENT = SB_CALL_PUSH_BYTES ? 16 : 8 };

struct code {
    struct sb_elf_image *image;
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

/* Steps as if the frame pointer were `fp`. */
static bool try_record(struct sb_stepper *stepper, const struct sb_position *position, uint64_t fp,
                       struct sb_position *caller)
{
    struct sb_frame_record record = { 0 };

    sb_stack_read(stepper->snapshot, fp, sizeof record, &record);
    if (!sb_address_space_find(stepper->space, sb_strip_return_address(record.return_address)))
        return false;
    *caller = *position;
    sb_register_set(&caller->registers, SB_REG_FP, fp);
    return sb_step_by_rule(stepper, caller, sb_position_rule(stepper, position)) == SB_STEP_MOVED;
}

static bool is_on_chain(const struct sb_call_chain *chain, const struct sb_position *position)
{
    for (size_t i = 0; i < chain->count; i++)
        if (chain->stack_pointers[i] == position->registers.value[SB_REG_SP])
            return true;
    return false;
}

/* Old frames can join the live ones by chance, passing over the true record. If a direct call
 * lies in such a gap of the chain, that is the caller. */
static void prefer_direct_call(struct sb_stepper *stepper, const struct sb_position *position,
                               const struct sb_call_chain *chain, struct sb_position *caller)
{
    struct sb_call_chain rival_chain;
    struct sb_position rival;

    for (uint64_t fp = chain->stack_pointers[0];
         fp < chain->stack_pointers[chain->count - 1] && sb_stack_bytes(stepper->snapshot, fp, 1);
         fp += 8) {
        if (!try_record(stepper, position, fp, &rival) || is_on_chain(chain, &rival) ||
            sb_call_quick_evidence(&rival, position) != SB_CALL_DIRECT)
            continue;
        sb_call_chain_check(stepper, &rival, position, &rival_chain);
        if (rival_chain.verdict == SB_CHAIN_HOLDS) {
            *caller = rival;
            return;
        }
    }
}

/* The space that alloca() gave may still hold the frames of calls made before it. */
static enum sb_step search_upwards(struct sb_stepper *stepper, const struct sb_position *position,
                                   const struct code *code, uint64_t fp, uint64_t limit,
                                   struct sb_position *caller)
{
    struct sb_call_chain chain;

    for (unsigned candidates = 0; fp < limit && candidates < MAX_CANDIDATES; fp += 8) {
        if (!sb_stack_bytes(stepper->snapshot, fp, sizeof(struct sb_frame_record)))
            return SB_STEP_STACK_CUT;
        if (!try_record(stepper, position, fp, caller))
            continue;

        const enum sb_evidence evidence = sb_call_evidence(caller, position);

        candidates++;
        if (evidence < SB_CALL_POSSIBLE)
            continue;
        sb_call_chain_check(stepper, caller, position, &chain);
        if (chain.verdict == SB_CHAIN_BROKEN)
            continue;
        if (evidence == SB_CALL_DIRECT)
            return SB_STEP_MOVED;
        if (chain.verdict == SB_CHAIN_UNDECIDED)
            break;
        if (chain.revisit && !has_variable_frame(code, chain.revisit))
            continue;
        prefer_direct_call(stepper, position, &chain, caller);
        return SB_STEP_MOVED;
    }
    return SB_STEP_UNKNOWN_CODE;
}

static enum sb_step find_frame_record(struct sb_stepper *stepper,
                                      const struct sb_position *position, const struct code *code,
                                      struct sb_position *caller)
{
    const uint64_t lowest = position->registers.value[SB_REG_SP] +
                            prologue_bytes(code, sb_position_file_address(position));
    const enum sb_evidence evidence = try_record(stepper, position, lowest, caller)
                                          ? sb_call_evidence(caller, position)
                                          : SB_CALL_ABSENT;

    if (evidence == SB_CALL_DIRECT)
        return SB_STEP_MOVED;
    if (has_variable_frame(code, code->limit))
        return search_upwards(stepper, position, code, lowest, UINT64_MAX, caller);
    if (evidence == SB_CALL_POSSIBLE)
        return SB_STEP_MOVED;
    return search_upwards(stepper, position, code, lowest, lowest + MAX_ARGUMENT_BYTES, caller);
}

enum sb_step sb_guess_missing_register(struct sb_stepper *stepper, struct sb_position *position)
{
    struct sb_module *module = position->mapping->module;
    struct code code = { .image = &module->image };

    if (sb_register_is_known(&position->registers, SB_REG_FP) ||
        !sb_module_function_bounds(module, sb_position_file_address(position), &code.start,
                                   &code.limit))
        return SB_STEP_UNKNOWN_CODE;

    struct sb_position caller;
    const enum sb_step step = find_frame_record(stepper, position, &code, &caller);

    if (step == SB_STEP_MOVED)
        *position = caller;
    return step;
}
