#include "unwind/call_check.h"

#include "unwind/instruction.h"

enum { MAX_ENTRIES = 64, MAX_INSTRUCTIONS = 4096 };

/* A search for jumps that lead to the callee. */
struct search {
    struct sb_module *module;
    uint64_t callee; /* a file address, or UINT64_MAX if the callee is in another module */
    uint64_t entries[MAX_ENTRIES];
    size_t entry_count;
    unsigned instructions_left;
    bool in_doubt; /* the answer for a jump that cannot be followed */
};

static bool add_entry(struct search *search, uint64_t address)
{
    for (size_t i = 0; i < search->entry_count; i++)
        if (search->entries[i] == address)
            return true;
    if (search->entry_count == MAX_ENTRIES)
        return false;
    search->entries[search->entry_count++] = address;
    return true;
}

/* Reads to the end of the function if CFI gives its bounds, or else to the end of the block. */
static bool may_reach_from(struct search *search, uint64_t address)
{
    struct sb_instruction instruction;
    uint64_t start = 0, limit = 0;
    const bool is_bounded = sb_module_function_bounds(search->module, address, &start, &limit);

    if (search->callee - start < limit - start)
        return true;
    for (; !is_bounded || address < limit; address += instruction.length) {
        if (search->instructions_left == 0 ||
            !sb_instruction_decode(&search->module->image, address, &instruction) ||
            instruction.flow == SB_FLOW_STUB_JUMP || instruction.flow == SB_FLOW_COMPUTED_JUMP)
            return search->in_doubt;
        if (search->callee - address < instruction.length)
            return true;
        search->instructions_left--;
        if ((instruction.flow == SB_FLOW_JUMP || instruction.flow == SB_FLOW_BRANCH) &&
            instruction.target - start >= limit - start && !add_entry(search, instruction.target) &&
            search->in_doubt)
            return true;
        if (!is_bounded && (instruction.flow == SB_FLOW_JUMP ||
                            instruction.flow == SB_FLOW_RETURN || instruction.flow == SB_FLOW_TRAP))
            break;
    }
    return false;
}

static bool find_call(const struct sb_position *caller, struct sb_instruction *out)
{
    return sb_instruction_call_before(&caller->mapping->module->image,
                                      sb_position_file_address(caller) + 1, out);
}

static uint64_t address_in(const struct sb_module *module, const struct sb_position *position)
{
    return position->mapping && position->mapping->module == module
               ? sb_position_file_address(position)
               : UINT64_MAX;
}

static bool is_in_function_at(struct sb_module *module, uint64_t file_address,
                              const struct sb_position *position)
{
    const uint64_t address = address_in(module, position);
    uint64_t start, limit;

    return address != UINT64_MAX &&
           sb_module_function_bounds(module, file_address, &start, &limit) &&
           address - start < limit - start;
}

enum sb_evidence sb_call_quick_evidence(const struct sb_position *caller,
                                        const struct sb_position *callee)
{
    struct sb_module *module = caller->mapping ? caller->mapping->module : NULL;
    struct sb_instruction call;

    if (!module || !sb_module_has_contents(module))
        return SB_CALL_UNREADABLE;
    if (!find_call(caller, &call))
        return sb_is_planted_return(module, sb_position_file_address(caller) + 1) ? SB_CALL_POSSIBLE
                                                                                  : SB_CALL_ABSENT;
    return call.flow == SB_FLOW_CALL && is_in_function_at(module, call.target, callee)
               ? SB_CALL_DIRECT
               : SB_CALL_POSSIBLE;
}

static bool call_leads_to(const struct sb_position *caller, const struct sb_position *callee,
                          bool in_doubt)
{
    struct sb_instruction call;

    if (!find_call(caller, &call) || call.flow != SB_FLOW_CALL)
        return in_doubt;

    struct sb_module *module = caller->mapping->module;
    struct search search = { module, address_in(module, callee), { call.target },
                             1,      MAX_INSTRUCTIONS,           in_doubt };

    for (size_t i = 0; i < search.entry_count; i++)
        if (may_reach_from(&search, search.entries[i]))
            return true;
    return false;
}

enum sb_evidence sb_call_evidence(const struct sb_position *caller,
                                  const struct sb_position *callee)
{
    const enum sb_evidence evidence = sb_call_quick_evidence(caller, callee);

    return evidence == SB_CALL_POSSIBLE && !call_leads_to(caller, callee, true) ? SB_CALL_ELSEWHERE
                                                                                : evidence;
}

bool sb_call_surely_leads_to(const struct sb_position *caller, const struct sb_position *callee)
{
    return caller->mapping && call_leads_to(caller, callee, false);
}

bool sb_call_is_computed(const struct sb_position *caller)
{
    struct sb_instruction call;

    return caller->mapping && find_call(caller, &call) && call.flow == SB_FLOW_COMPUTED_CALL;
}

void sb_call_chain_check(struct sb_stepper *stepper, const struct sb_position *caller,
                         const struct sb_position *callee, struct sb_call_chain *out)
{
    struct sb_position position = *caller;

    *out = (struct sb_call_chain){ .verdict = SB_CHAIN_HOLDS };
    while (out->count < SB_CALL_CHAIN_MAX_FRAMES && !position.interrupted) {
        const struct sb_position previous = position;
        const uint64_t address = sb_position_file_address(&position);

        out->stack_pointers[out->count++] = position.registers.value[SB_REG_SP];
        if (!out->revisit && is_in_function_at(position.mapping->module, address, callee))
            out->revisit = address;

        const struct sb_rule *rule = sb_position_rule(stepper, &position);
        const bool is_traced = rule->kind == SB_RULE_TRACED || rule->kind == SB_RULE_LIKELY;
        const enum sb_step step = sb_step_by_rule(stepper, &position, rule);

        if (step == SB_STEP_ROOT || step == SB_STEP_FIBER_ROOT)
            return;
        if (step == SB_STEP_MOVED &&
            (position.interrupted || sb_call_evidence(&position, &previous) >= SB_CALL_POSSIBLE))
            continue;
        /* Where CFI ends, the chain is judged by what came before. */
        if (is_traced || step == SB_STEP_UNKNOWN_CODE || step == SB_STEP_NEEDS_REGISTER)
            out->verdict = out->count > 1 ? SB_CHAIN_HOLDS : SB_CHAIN_UNDECIDED;
        else
            out->verdict = SB_CHAIN_BROKEN;
        return;
    }
}
