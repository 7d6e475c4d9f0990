#include "unwind/guess.h"

#include "unwind/call_check.h"

enum { SEARCHED_WORDS = 64, MAX_FRAME_BYTES = 64 << 10 };

/* Makes the caller that returns to `return_address`. Of its registers only SP and PC are known. */
static bool make_caller(const struct sb_stepper *stepper, uint64_t return_address, uint64_t sp,
                        struct sb_position *out)
{
    *out = (struct sb_position){ 0 };
    sb_register_set(&out->registers, SB_REG_SP, sp);
    sb_register_set(&out->registers, SB_REG_PC, sb_strip_return_address(return_address));
    return sb_step_arrive(stepper, out, false) == SB_STEP_MOVED;
}

static bool read_frame_record(const struct sb_stepper *stepper, const struct sb_position *position,
                              struct sb_position *caller)
{
    const uint64_t fp = position->registers.value[SB_REG_FP];
    struct sb_frame_record record;

    if (!sb_register_is_known(&position->registers, SB_REG_FP) || fp % 8 != 0 ||
        fp < position->registers.value[SB_REG_SP])
        return false;
    if (!sb_stack_read(stepper->snapshot, fp, sizeof record, &record) ||
        !make_caller(stepper, record.return_address, fp + sizeof record, caller))
        return false;
    sb_register_set(&caller->registers, SB_REG_FP, record.frame_pointer);
    /* Where a call pushes nothing, the record may be anywhere in its frame. */
    caller->sp_is_estimate = SB_CALL_PUSH_BYTES == 0;
    return true;
}

/* Whether the next frame record is close enough to be real, but was not copied. */
static bool points_beyond_copy(const struct sb_stepper *stepper, const struct sb_position *position)
{
    const uint64_t fp = position->registers.value[SB_REG_FP];

    return sb_register_is_known(&position->registers, SB_REG_FP) && fp % 8 == 0 &&
           fp - position->registers.value[SB_REG_SP] < MAX_FRAME_BYTES &&
           !sb_stack_bytes(stepper->snapshot, fp, sizeof(struct sb_frame_record));
}

/* A caller whose code cannot be read is believed if its frame records lead to one that can. */
static bool is_believable(struct sb_stepper *stepper, const struct sb_position *caller,
                          enum sb_evidence evidence)
{
    struct sb_position last = *caller, next;

    while (evidence == SB_CALL_UNREADABLE) {
        if (last.registers.value[SB_REG_SP] < stepper->trusted_chain)
            return true;
        if (!read_frame_record(stepper, &last, &next)) {
            stepper->chain_is_cut |= points_beyond_copy(stepper, &last);
            return false;
        }
        evidence = sb_call_evidence(&next, &last);
        last = next;
    }
    if (evidence < SB_CALL_POSSIBLE)
        return false;
    stepper->trusted_chain = last.registers.value[SB_REG_SP];
    return true;
}

static bool follow_frame_record(struct sb_stepper *stepper, struct sb_position *position)
{
    struct sb_position caller;

    if (!read_frame_record(stepper, position, &caller) ||
        !is_believable(stepper, &caller, sb_call_evidence(&caller, position)))
        return false;
    *position = caller;
    return true;
}

/* The caller, if the function has no frame record yet or never makes one, and was called through a
 * pointer, as generated code is. */
static bool read_frameless_caller(struct sb_stepper *stepper, const struct sb_position *position,
                                  struct sb_position *caller)
{
    const struct sb_registers *registers = &position->registers;
    uint64_t sp = registers->value[SB_REG_SP], word = registers->value[SB_RETURN_COLUMN];

    if (SB_CALL_PUSH_BYTES) {
        if (sb_stack_read(stepper->snapshot, sp, sizeof word, &word) &&
            word == registers->value[SB_REG_FP])
            sp += sizeof word;
        if (!sb_stack_read(stepper->snapshot, sp, sizeof word, &word))
            return false;
    } else if (!sb_register_is_known(registers, SB_RETURN_COLUMN)) {
        return false;
    }
    if (!make_caller(stepper, word, sp + SB_CALL_PUSH_BYTES, caller))
        return false;
    if (sb_register_is_known(registers, SB_REG_FP))
        sb_register_set(&caller->registers, SB_REG_FP, registers->value[SB_REG_FP]);
    return sb_call_is_computed(caller);
}

enum sb_step sb_guess_by_frame_pointer(struct sb_stepper *stepper, struct sb_position *position)
{
    struct sb_call_chain chain = { .verdict = SB_CHAIN_BROKEN };
    struct sb_position caller;

    if (position->interrupted && read_frameless_caller(stepper, position, &caller))
        sb_call_chain_check(stepper, &caller, position, &chain);
    if (chain.verdict != SB_CHAIN_HOLDS && follow_frame_record(stepper, position))
        return SB_STEP_MOVED;
    if (chain.verdict == SB_CHAIN_BROKEN)
        return SB_STEP_UNKNOWN_CODE;
    *position = caller;
    return SB_STEP_MOVED;
}

/* musl's functions that never return have neither CFI nor a frame pointer. No earlier call to one
 * can have left its return address behind, so the stack is searched for such a call. Those that
 * call main() and a thread's routine are reached through pointers, but lie right below a root. */
static enum sb_step search_for_caller(struct sb_stepper *stepper, struct sb_position *position)
{
    uint64_t address = position->registers.value[SB_REG_SP], word;
    struct sb_position caller;
    bool is_first = true;

    for (int i = 0; i < SEARCHED_WORDS; i++, address += sizeof word) {
        if (!sb_stack_read(stepper->snapshot, address, sizeof word, &word))
            break;
        if (!make_caller(stepper, word, address + sizeof word, &caller) ||
            sb_call_evidence(&caller, position) < SB_CALL_POSSIBLE)
            continue;
        if ((is_first && sb_position_rule(stepper, &caller)->kind == SB_RULE_ROOT) ||
            (SB_CALL_PUSH_BYTES > 0 && sb_call_surely_leads_to(&caller, position))) {
            *position = caller;
            return SB_STEP_MOVED;
        }
        is_first = false;
    }
    return SB_STEP_UNKNOWN_CODE;
}

static enum sb_step step_by_trace(struct sb_stepper *stepper, struct sb_position *position,
                                  const struct sb_rule *rule)
{
    struct sb_position caller = *position;
    enum sb_step step = sb_step_by_rule(stepper, &caller, rule);

    if (step != SB_STEP_MOVED)
        return step;
    if (rule->kind == SB_RULE_LIKELY
            ? sb_call_evidence(&caller, position) < SB_CALL_POSSIBLE
            : !is_believable(stepper, &caller, sb_call_quick_evidence(&caller, position)))
        return SB_STEP_UNKNOWN_CODE;
    *position = caller;
    return SB_STEP_MOVED;
}

enum sb_step sb_guess_without_cfi(struct sb_stepper *stepper, struct sb_position *position,
                                  const struct sb_rule *rule)
{
    if (rule->kind != SB_RULE_NONE) {
        enum sb_step step = step_by_trace(stepper, position, rule);

        if (step == SB_STEP_MOVED || step == SB_STEP_STACK_CUT)
            return step;
    }
    if (sb_guess_by_frame_pointer(stepper, position) == SB_STEP_MOVED)
        return SB_STEP_MOVED;
    /* An interrupted frame's return address may be in a link register, and not on the stack. */
    if ((position->interrupted && !SB_CALL_PUSH_BYTES) ||
        !sb_module_has_contents(position->mapping->module))
        return SB_STEP_UNKNOWN_CODE;
    return search_for_caller(stepper, position);
}

enum sb_step sb_step(struct sb_stepper *stepper, struct sb_position *position)
{
    if (!position->mapping)
        return sb_guess_by_frame_pointer(stepper, position);

    const struct sb_rule *rule = sb_position_rule(stepper, position);

    if (rule->kind == SB_RULE_TRACED || rule->kind == SB_RULE_LIKELY || rule->kind == SB_RULE_NONE)
        return sb_guess_without_cfi(stepper, position, rule);

    enum sb_step step = sb_step_by_rule(stepper, position, rule);

    if (step != SB_STEP_NEEDS_REGISTER)
        return step;
    step = sb_guess_missing_register(stepper, position);
    return step == SB_STEP_UNKNOWN_CODE ? SB_STEP_NEEDS_REGISTER : step;
}
