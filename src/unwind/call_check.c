#include "unwind/call_check.h"

#include "unwind/instruction.h"

enum {
    MAX_TAIL_CALLS = 3,
    MAX_INSTRUCTIONS = 4096,
    MAX_CHECKED_FRAMES = 24
};

struct search {
    struct sb_module *module;
    uint64_t callee; /* a file address, or UINT64_MAX if the callee is in another module */
    unsigned instructions_left;
};

/* Whether execution that enters at `address` can get to the callee by jumps alone. */
static enum sb_evidence reaches(struct search *search, uint64_t address, unsigned tail_calls)
{
    struct sb_instruction instruction;
    uint64_t start, limit;

    if (!sb_module_function_bounds(search->module, address, &start, &limit))
        return SB_CALL_POSSIBLE;
    if (start <= search->callee && search->callee < limit)
        return tail_calls ? SB_CALL_POSSIBLE : SB_CALL_DIRECT;
    for (; address < limit; address += instruction.length) {
        if (search->instructions_left == 0 ||
            !sb_instruction_decode(&search->module->image, address, &instruction) ||
            instruction.flow == SB_FLOW_STUB_JUMP || instruction.flow == SB_FLOW_COMPUTED_JUMP)
            return SB_CALL_POSSIBLE;
        search->instructions_left--;
        if ((instruction.flow == SB_FLOW_JUMP || instruction.flow == SB_FLOW_BRANCH) &&
            instruction.target - start >= limit - start && tail_calls < MAX_TAIL_CALLS &&
            reaches(search, instruction.target, tail_calls + 1) != SB_CALL_ELSEWHERE)
            return SB_CALL_POSSIBLE;
    }
    return SB_CALL_ELSEWHERE;
}

static bool find_call(const struct sb_position *caller, struct sb_instruction *out)
{
    return sb_instruction_call_before(&caller->mapping->module->image,
                                      sb_position_file_address(caller) + 1, out);
}

enum sb_evidence sb_call_evidence(const struct sb_position *caller,
                                  const struct sb_position *callee)
{
    struct sb_instruction call;

    if (!caller->mapping || !sb_module_has_contents(caller->mapping->module))
        return SB_CALL_UNREADABLE;

    struct search search = { caller->mapping->module, UINT64_MAX, MAX_INSTRUCTIONS };

    if (sb_is_planted_return(search.module, sb_position_file_address(caller) + 1))
        return SB_CALL_POSSIBLE;
    if (!find_call(caller, &call))
        return SB_CALL_ABSENT;
    if (call.flow == SB_FLOW_COMPUTED_CALL)
        return SB_CALL_POSSIBLE;
    if (callee->mapping && callee->mapping->module == search.module)
        search.callee = sb_position_file_address(callee);
    return reaches(&search, call.target, 0);
}

bool sb_call_is_computed(const struct sb_position *caller)
{
    struct sb_instruction call;

    return caller->mapping && find_call(caller, &call) && call.flow == SB_FLOW_COMPUTED_CALL;
}

static bool in_same_function(const struct sb_position *a, const struct sb_position *b)
{
    uint64_t start, limit;

    return a->mapping && b->mapping && a->mapping->module == b->mapping->module &&
           sb_module_function_bounds(a->mapping->module, sb_position_file_address(a), &start,
                                     &limit) &&
           sb_position_file_address(b) - start < limit - start;
}

bool sb_call_chain_holds(struct sb_stepper *stepper, const struct sb_position *caller,
                         const struct sb_position *callee, struct sb_position *revisit)
{
    struct sb_position position = *caller;

    revisit->mapping = NULL;
    for (int i = 0; i < MAX_CHECKED_FRAMES && position.mapping; i++) {
        const struct sb_position previous = position;

        if (!revisit->mapping && in_same_function(&position, callee))
            *revisit = position;

        const struct sb_rule *rule = sb_position_rule(stepper, &position);
        const bool lacks_cfi = rule->kind == SB_RULE_TRACED || rule->kind == SB_RULE_NONE;
        enum sb_step step = sb_step_by_cfi(stepper, &position, rule);

        if (step != SB_STEP_MOVED)
            return step == SB_STEP_ROOT || step == SB_STEP_FIBER_ROOT || (lacks_cfi && i > 0);
        if (position.interrupted || i == MAX_CHECKED_FRAMES - 1)
            return true;
        if (sb_call_evidence(&position, &previous) < SB_CALL_POSSIBLE)
            return false;
    }
    return false;
}
