#include "unwind/quick_walk.h"

enum { FP_SLOT = SB_SAVED_REGISTER_COUNT - 2, RETURN_SLOT = SB_SAVED_REGISTER_COUNT - 1 };

/* The state of the loop, small enough to stay in the CPU's registers. */
struct quick_frame {
    uint64_t address, sp;
    uint64_t fp; /* 0 if unknown */
};

enum outcome { STEPPED, CUT, DECLINED };

static inline uint64_t word_at(const unsigned char *bytes)
{
    uint64_t word;

    memcpy(&word, bytes, sizeof word);
    return word;
}

static inline enum outcome step(const struct sb_stack_copy *stack, const struct sb_rule *rule,
                                struct quick_frame *frame)
{
    const uint64_t base = rule->cfa_register == SB_REG_SP ? frame->sp : frame->fp;
    const uint64_t cfa = base + (uint64_t)(int64_t)rule->cfa_offset;
    const uint64_t end = cfa - stack->address;
    const uint8_t fp_slot = rule->slot[FP_SLOT], return_slot = rule->slot[RETURN_SLOT];

    if (cfa <= frame->sp || base == 0 || end < rule->saved_bytes)
        return DECLINED;
    if (end > stack->size_bytes)
        return CUT;

    const unsigned char *saved = stack->bytes + (end - rule->saved_bytes);
    /* Reads a word whether it is wanted or not, which is cheaper than an unpredictable branch. */
    const uint64_t saved_fp =
        word_at(saved + 8 * (size_t)(fp_slot < SB_SLOT_UNKNOWN ? fp_slot : 0));

    frame->fp = (saved_fp & -(uint64_t)(fp_slot < SB_SLOT_UNKNOWN)) |
                (frame->fp & -(uint64_t)(fp_slot == SB_SLOT_SAME));
    frame->sp = cfa;
    frame->address = sb_strip_return_address(word_at(saved + 8 * (size_t)return_slot)) - 1;
    return STEPPED;
}

enum sb_step sb_quick_walk(struct sb_cursor *cursor, size_t *declined_at)
{
    const struct sb_stepper *stepper = &cursor->stepper;
    const struct sb_position *start = &cursor->position;
    const struct sb_stack_copy stack = stepper->snapshot->stacks[0];
    const struct sb_mapping *mapping = start->mapping, *earlier = mapping;
    const struct sb_rule *rule = sb_position_rule(&cursor->stepper, start);
    struct quick_frame frame = { .sp = start->registers.value[SB_REG_SP] };
    size_t count = cursor->count;
    enum outcome outcome = DECLINED;

    if (sb_register_is_known(&start->registers, SB_REG_FP))
        frame.fp = start->registers.value[SB_REG_FP];
    while (rule->kind == SB_RULE_SIMPLE && (outcome = step(&stack, rule, &frame)) == STEPPED) {
        if (!sb_mapping_contains(mapping, frame.address)) {
            /* Stacks go back and forth between a program and a library. */
            const struct sb_mapping *left = mapping;

            mapping = sb_mapping_contains(earlier, frame.address)
                          ? earlier
                          : sb_address_space_find(stepper->space, frame.address);
            earlier = left;
        }
        if (!mapping || (count == cursor->capacity && !sb_cursor_grow(cursor)))
            break;

        const uint64_t file_address = frame.address - mapping->load_bias;

        cursor->frames[count] = (struct sb_frame){ file_address, mapping->module, NULL };
        cursor->places[count++] = (struct sb_frame_place){ frame.address, frame.sp };
        rule = sb_rule_cache_get(stepper->rules, mapping->module, file_address, false);
    }
    if (rule->kind == SB_RULE_ROOT ||
        (outcome == CUT &&
         sb_snapshot_stack_bytes(stepper->snapshot) == stepper->snapshot->stacks[0].size_bytes)) {
        cursor->count = count;
        return outcome == CUT ? SB_STEP_STACK_CUT : SB_STEP_ROOT;
    }
    *declined_at = count;
    return SB_STEP_MOVED;
}
