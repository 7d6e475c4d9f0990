/* The native unwinder: one step from a frame to its caller. */
#ifndef SB_UNWIND_STEP_H
#define SB_UNWIND_STEP_H

#include "unwind/rule_cache.h"
#include "unwind/stack_memory.h"
#include "unwind/walker.h"

/* What stays the same during a walk. */
struct sb_stepper {
    struct sb_rule_cache *rules;
    struct sb_address_space *space;
    const struct sb_snapshot *snapshot;
    bool mappings_nest;     /* the space has non-native modules */
    uint64_t trusted_chain; /* frame records below this address are known to lead to real code */
    bool chain_is_cut;      /* in this step, sound frame records led beyond the copy */
};

/* A frame, as the thread would see it. */
struct sb_position {
    struct sb_registers registers;
    const struct sb_mapping *mapping; /* NULL for code in no module */
    bool interrupted;                 /* the PC is not a return address */
    bool sp_is_estimate;              /* SP is a lower bound, and the frame pointer is valid */
};

enum sb_step {
    SB_STEP_MOVED,
    SB_STEP_ROOT,
    SB_STEP_FIBER_ROOT, /* the frame is a planted return address, with no call before it */
    SB_STEP_STACK_CUT,
    SB_STEP_UNKNOWN_CODE,
    SB_STEP_OTHER_STACK,
    SB_STEP_BAD_RULES,
    SB_STEP_FALSE_FRAME, /* this frame is itself the product of bad rules */
    SB_STEP_NEEDS_REGISTER,
};

/* The runtime address of the frame's current instruction. */
static inline uint64_t sb_position_address(const struct sb_position *position)
{
    return position->registers.value[SB_REG_PC] - !position->interrupted;
}

/* Requires: the position has a mapping. */
static inline uint64_t sb_position_file_address(const struct sb_position *position)
{
    return sb_position_address(position) - position->mapping->load_bias;
}

static inline bool sb_mapping_contains(const struct sb_mapping *mapping, uint64_t address)
{
    return address - mapping->start < mapping->end - mapping->start;
}

static inline void sb_position_find_mapping(const struct sb_stepper *stepper,
                                            struct sb_position *position)
{
    const struct sb_mapping *last = position->mapping;
    const uint64_t address = sb_position_address(position);

    if (!last || !sb_mapping_contains(last, address) || stepper->mappings_nest)
        position->mapping = sb_address_space_find(stepper->space, address);
}

/* Requires: the position has a mapping. The result is valid until the next lookup. */
static inline const struct sb_rule *sb_position_rule(struct sb_stepper *stepper,
                                                     const struct sb_position *position)
{
    return sb_rule_cache_get(stepper->rules, position->mapping->module,
                             sb_position_file_address(position), position->interrupted);
}

/* Moves to the caller by a rule alone, with no search and no check against the code. After any
 * other result the position is meaningless. */
enum sb_step sb_step_by_rule(struct sb_stepper *stepper, struct sb_position *position,
                             const struct sb_rule *rule);

enum sb_step sb_step_by_row(struct sb_stepper *stepper, struct sb_position *position,
                            const struct sb_cfi_row *row);

/* Completes a step whose new registers are in place. */
enum sb_step sb_step_arrive(const struct sb_stepper *stepper, struct sb_position *position,
                            bool interrupted);

#endif
