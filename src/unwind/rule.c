#include "unwind/rule.h"

#include "base/array.h"
#include "unwind/instruction.h"
#include "unwind/trace.h"

enum { ENTRY_CODE_BYTES = 96, MIN_INTERPRETER_BYTES = 8192 };

/* Returns false if the row needs more than a rule can hold. */
static bool condense(const struct sb_cfi_row *row, struct sb_rule *rule)
{
    int64_t lowest = 0;
    size_t places = 0;

    if (row->cfa_register >= SB_REG_COUNT)
        return false;
    for (size_t i = 0; i < SB_REG_COUNT; i++)
        places += row->place[i] != SB_PLACE_SAME;
    for (size_t i = 0; i < SB_SAVED_REGISTER_COUNT; i++)
        if (row->place[sb_saved_registers[i]] == SB_PLACE_AT_OFFSET)
            lowest = SB_MIN(lowest, row->operand[sb_saved_registers[i]]);
    for (size_t i = 0; i < SB_SAVED_REGISTER_COUNT; i++) {
        const uint8_t place = row->place[sb_saved_registers[i]];
        const int64_t offset = row->operand[sb_saved_registers[i]], slot = (offset - lowest) / 8;

        if (place == SB_PLACE_AT_OFFSET && offset < 0 && offset % 8 == 0 && slot < SB_SLOT_UNKNOWN)
            rule->slot[i] = (uint8_t)slot;
        else if (place == SB_PLACE_SAME)
            rule->slot[i] = SB_SLOT_SAME;
        else if (place == SB_PLACE_UNDEFINED)
            rule->slot[i] = SB_SLOT_UNKNOWN;
        else
            return false;
        places -= place != SB_PLACE_SAME;
    }
    rule->cfa_register = row->cfa_register;
    rule->cfa_offset = row->cfa_offset;
    rule->saved_bytes = (uint32_t)-lowest;
    return places == 0;
}

static enum sb_rule_kind fixed_kind(const struct sb_rule *rule)
{
    const bool has_usual_base = rule->cfa_register == SB_REG_SP || rule->cfa_register == SB_REG_FP;

    return has_usual_base && rule->slot[SB_SAVED_REGISTER_COUNT - 1] < SB_SLOT_UNKNOWN
               ? SB_RULE_SIMPLE
               : SB_RULE_FIXED;
}

void sb_rule_row(const struct sb_rule *rule, struct sb_cfi_row *out)
{
    *out =
        (struct sb_cfi_row){ .cfa_register = rule->cfa_register, .cfa_offset = rule->cfa_offset };
    for (size_t i = 0; i < SB_SAVED_REGISTER_COUNT; i++) {
        const uint8_t number = sb_saved_registers[i], slot = rule->slot[i];

        if (slot == SB_SLOT_UNKNOWN) {
            out->place[number] = SB_PLACE_UNDEFINED;
        } else if (slot != SB_SLOT_SAME) {
            out->place[number] = SB_PLACE_AT_OFFSET;
            out->operand[number] = (int32_t)(8 * (int64_t)slot - rule->saved_bytes);
        }
    }
}

static bool is_landmark(struct sb_elf_image *image, const struct sb_landmark *landmark,
                        uint64_t start)
{
    const unsigned char *code = sb_elf_image_code(image, start, landmark->length);

    return code && memcmp(code, landmark->code, landmark->length) == 0;
}

static const struct sb_landmark *find_landmark(struct sb_elf_image *image, uint64_t return_address)
{
    struct sb_instruction call;

    for (const struct sb_landmark *landmark = sb_landmarks; landmark->length; landmark++)
        if (is_landmark(image, landmark, return_address - landmark->address_offset) &&
            (landmark->kind != SB_LANDMARK_FIBER_ROOT ||
             !sb_instruction_call_before(image, return_address, &call)))
            return landmark;
    return NULL;
}

bool sb_is_planted_return(struct sb_module *module, uint64_t return_address)
{
    return find_landmark(&module->image, return_address) != NULL;
}

static bool is_in_signal_trampoline(struct sb_elf_image *image, uint64_t file_address)
{
    for (const struct sb_landmark *landmark = sb_landmarks; landmark->length; landmark++)
        for (unsigned i = 0; landmark->kind == SB_LANDMARK_SIGNAL_RETURN && i < landmark->length;
             i++)
            if (is_landmark(image, landmark, file_address - i))
                return true;
    return false;
}

static enum sb_rule_kind landmark_rule(const struct sb_landmark *landmark)
{
    if (landmark->kind == SB_LANDMARK_SIGNAL_RETURN)
        return SB_RULE_SIGNAL;
    return landmark->kind == SB_LANDMARK_FIBER_ROOT ? SB_RULE_FIBER_ROOT : SB_RULE_ROOT;
}

static enum sb_rule_kind derive_from_code(struct sb_module *module, uint64_t file_address,
                                          bool interrupted, struct sb_rule *rule)
{
    struct sb_elf_image *image = &module->image;
    const uint64_t next_instruction = file_address + !interrupted;
    struct sb_instruction call;
    struct sb_cfi_row row;

    if (!sb_module_has_contents(module))
        return SB_RULE_NONE;
    if (interrupted && is_in_signal_trampoline(image, file_address))
        return SB_RULE_SIGNAL;
    if (!interrupted && !sb_instruction_call_before(image, next_instruction, &call))
        return SB_RULE_NOT_A_CALLER;

    const enum sb_trace_outcome outcome =
        sb_trace_to_return(module, next_instruction, interrupted, &row);

    if (outcome == SB_TRACE_FOUND && condense(&row, rule))
        return SB_RULE_TRACED;
    /* The entries of the loader and of musl's programs have no CFI, and never return. */
    if (image->header.e_entry && file_address - image->header.e_entry < ENTRY_CODE_BYTES)
        return SB_RULE_ROOT;
    if (outcome == SB_TRACE_LIKELY && condense(&row, rule))
        return SB_RULE_LIKELY;
    return outcome == SB_TRACE_UNCLEAR ? SB_RULE_NONE : SB_RULE_OPAQUE;
}

bool sb_rule_run_fde(const struct sb_fde *fde, uint64_t file_address, struct sb_cfi_span *out)
{
    enum { LANDING_PAD_BYTES = 4 };

    /* The CFI of glibc's lazy binding on aarch64 tells of the PLT's push one instruction late. */
    if (SB_CALL_PUSH_BYTES == 0 && file_address == fde->start &&
        sb_cfi_run_fde(fde, file_address + LANDING_PAD_BYTES, out) && out->row.cfa_offset == 0 &&
        out->row.place[SB_RETURN_COLUMN] == SB_PLACE_AT_OFFSET &&
        out->row.operand[SB_RETURN_COLUMN] == 8) {
        out->start = file_address;
        return true;
    }
    return sb_cfi_run_fde(fde, file_address, out);
}

static enum sb_rule_kind derive_from_fde(const struct sb_fde *fde, uint64_t file_address,
                                         struct sb_cfi_span *span, struct sb_rule *rule)
{
    if (!sb_rule_run_fde(fde, file_address, span)) {
        span->start = span->limit = file_address;
        return SB_RULE_CORRUPT;
    }
    if (span->row.place[fde->cie->return_column] == SB_PLACE_UNDEFINED)
        return SB_RULE_ROOT;
    if (fde->cie->is_signal_frame || fde->cie->return_column != SB_RETURN_COLUMN ||
        !condense(&span->row, rule))
        return SB_RULE_GENERAL;
    return fixed_kind(rule);
}

/* An interpreter written in assembly, as LuaJIT's is, has one row for all of its code. That holds
 * for its bytecodes, but not for the subroutines among them. */
static bool is_blanket_row(const struct sb_module_function *function,
                           const struct sb_cfi_span *span)
{
    return !function->is_go && function->limit - function->start >= MIN_INTERPRETER_BYTES &&
           span->start <= function->start && span->limit >= function->limit &&
           span->row.cfa_register == SB_REG_SP && span->row.cfa_offset > SB_CALL_PUSH_BYTES;
}

static void correct_blanket_rule(struct sb_module *module, uint64_t file_address, bool interrupted,
                                 struct sb_rule *rule)
{
    struct sb_rule traced = *rule;
    struct sb_cfi_row row;

    if (sb_trace_subroutine(module, file_address + !interrupted, interrupted, &row) &&
        row.cfa_register == SB_REG_SP && row.cfa_offset < rule->cfa_offset &&
        condense(&row, &traced)) {
        *rule = traced;
        rule->kind = SB_RULE_TRACED;
    }
}

static enum sb_rule_kind derive_from_go(struct sb_module *module,
                                        const struct sb_go_function *function,
                                        uint64_t file_address, struct sb_cfi_span *span,
                                        struct sb_rule *rule)
{
    if (function->role != SB_GO_ORDINARY)
        return function->role == SB_GO_ROOT ? SB_RULE_ROOT : SB_RULE_OTHER_STACK;
    if (sb_go_table_row(&module->go, function, file_address, span) && condense(&span->row, rule))
        return fixed_kind(rule);
    span->start = span->limit = file_address;
    return SB_RULE_CORRUPT;
}

/* Widens the rule to as much of [start, limit) as lies in the block of `file_address`. */
static void cover(struct sb_rule *rule, uint64_t file_address, uint64_t start, uint64_t limit)
{
    const uint64_t block = file_address & ~(uint64_t)(SB_RULE_BLOCK_BYTES - 1);

    if (start <= file_address && file_address < limit) {
        rule->first = (uint8_t)SB_MAX(start, block);
        rule->last = (uint8_t)SB_MIN(limit - 1, block + SB_RULE_BLOCK_BYTES - 1);
    }
}

void sb_rule_derive(struct sb_module *module, uint64_t file_address, bool interrupted,
                    struct sb_rule *out)
{
    struct sb_module_function function;
    struct sb_cfi_span span;
    const struct sb_landmark *landmark;
    const bool is_described = sb_module_find_function(module, file_address, &function);

    *out = (struct sb_rule){ .first = (uint8_t)file_address, .last = (uint8_t)file_address };
    /* A planted return address is the start of a function, so the byte before it is outside all
     * functions or the last of another. Only then is the code read, which costs a page fault. */
    if (!interrupted && (!is_described || file_address + 1 == function.limit) &&
        (landmark = find_landmark(&module->image, file_address + 1))) {
        out->kind = landmark_rule(landmark);
    } else if (!is_described) {
        out->kind = derive_from_code(module, file_address, interrupted, out);
    } else {
        span.start = function.start;
        span.limit = function.limit;
        out->kind = function.is_go ? derive_from_go(module, &function.go, file_address, &span, out)
                                   : derive_from_fde(&function.fde, file_address, &span, out);
        if (out->kind == SB_RULE_SIMPLE && is_blanket_row(&function, &span))
            correct_blanket_rule(module, file_address, interrupted, out);
        else
            cover(out, file_address, span.start, SB_MIN(span.limit, function.limit - !interrupted));
    }
}
