#include "base/error.h"
#include "unwind/go.h"
#include "unwind/guess.h"
#include "unwind/quick_walk.h"

#include <stdlib.h>

/* A real frame takes a word of stack at least, but for a few interrupted ones. */
enum { SPARE_STEPS = 64 };

struct sb_walker {
    struct sb_rule_cache rules;
    struct sb_cursor cursor;
};

int sb_walker_create(struct sb_walker **out)
{
    struct sb_walker *walker = aligned_alloc(_Alignof(struct sb_walker), sizeof *walker);

    if (!walker || sb_rule_cache_init(&walker->rules) != 0) {
        free(walker);
        return sb_fail_no_memory();
    }
    walker->cursor = (struct sb_cursor){ .stepper.rules = &walker->rules };
    *out = walker;
    return 0;
}

void sb_walker_destroy(struct sb_walker *walker)
{
    if (!walker)
        return;
    sb_rule_cache_deinit(&walker->rules);
    free(walker->cursor.frames);
    free(walker->cursor.places);
    free(walker);
}

static enum sb_step step_natively(struct sb_cursor *cursor)
{
    struct sb_position *position = &cursor->position;
    const bool was_interrupted = position->interrupted;

    if (position->mapping && position->mapping->module->kind == SB_MODULE_NON_NATIVE)
        return SB_STEP_UNKNOWN_CODE;

    enum sb_step step = sb_step(&cursor->stepper, position);

    /* No call precedes a planted return address, so its frame is the code at that address. */
    if (!was_interrupted &&
        (step == SB_STEP_FIBER_ROOT || (step == SB_STEP_MOVED && position->interrupted))) {
        cursor->frames[cursor->count - 1].address++;
        cursor->places[cursor->count - 1].runtime_address++;
    }
    if (step == SB_STEP_OTHER_STACK)
        step = sb_go_cross(cursor);
    if (step == SB_STEP_FALSE_FRAME && cursor->count > 1)
        cursor->count--;
    if (step == SB_STEP_MOVED && !sb_cursor_record(cursor))
        return SB_STEP_BAD_RULES;
    return step;
}

static enum sb_step step_by_auxiliary(struct sb_cursor *cursor, const struct sb_unwinder *unwinder)
{
    const size_t steps_left = cursor->steps_left;
    const enum sb_unwind_result result = unwinder->try_unwind(unwinder->context, cursor);

    sb_cursor_refresh(cursor);
    if (result == SB_UNWIND_COMPLETED)
        return SB_STEP_ROOT;
    if (result == SB_UNWIND_UNRECOGNISED && cursor->steps_left != steps_left)
        return SB_STEP_MOVED;
    return SB_STEP_UNKNOWN_CODE;
}

static enum sb_step step_by_chain(struct sb_cursor *cursor, const struct sb_unwinder_chain *chain)
{
    for (size_t i = 0; i < chain->count; i++) {
        const struct sb_unwinder *unwinder = &chain->items[i];
        const struct sb_frame frame = sb_position_frame(&cursor->position);

        if (!unwinder->can_unwind)
            continue;
        if (unwinder->can_unwind(unwinder->context, cursor, &frame))
            return step_by_auxiliary(cursor, unwinder);
        sb_cursor_refresh(cursor);
    }
    return step_natively(cursor);
}

static bool permits_quick_walk(const struct sb_unwinder_chain *chain)
{
    for (size_t i = 0; i < chain->count; i++)
        if (chain->items[i].can_unwind && !chain->items[i].skips_native_modules)
            return false;
    return true;
}

static enum sb_step walk(struct sb_cursor *cursor, const struct sb_unwinder_chain *chain)
{
    const struct sb_position *position = &cursor->position;
    size_t declined_at = permits_quick_walk(chain) ? 0 : SIZE_MAX;
    enum sb_step step = SB_STEP_MOVED;

    while (step == SB_STEP_MOVED) {
        cursor->stepper.chain_is_cut = false;
        if (cursor->count > declined_at && position->mapping && !position->sp_is_estimate &&
            !cursor->stepper.mappings_nest)
            step = sb_quick_walk(cursor, &declined_at);
        else
            step = step_by_chain(cursor, chain);
    }
    return step;
}

static void start(struct sb_cursor *cursor, struct sb_address_space *space,
                  const struct sb_snapshot *snapshot)
{
    sb_rule_cache_follow(cursor->stepper.rules, sb_address_space_cache(space));
    cursor->stepper.space = space;
    cursor->stepper.snapshot = snapshot;
    cursor->stepper.trusted_chain = 0;
    cursor->position.registers = snapshot->registers;
    cursor->position.interrupted = true;
    cursor->position.sp_is_estimate = false;
    cursor->out_of_memory = false;
    cursor->count = 0;
    cursor->go = snapshot->go;
    cursor->steps_left = SPARE_STEPS + snapshot->caller_count;
    for (size_t i = 0; i < SB_SNAPSHOT_STACKS; i++)
        cursor->steps_left += snapshot->stacks[i].size_bytes / sizeof(uint64_t);
}

/* Why nothing could leave the last frame. */
static enum sb_walk_end explain_dead_end(struct sb_cursor *cursor, enum sb_step step)
{
    struct sb_stepper *stepper = &cursor->stepper;
    const struct sb_mapping *mapping =
        sb_address_space_find(stepper->space, cursor->places[cursor->count - 1].runtime_address);
    const struct sb_module *module = mapping ? mapping->module : NULL;

    if (module ? module->lacks_descriptor : sb_address_space_lacks_descriptor(stepper->space))
        return SB_WALK_NO_DESCRIPTORS;
    if (module && module->kind == SB_MODULE_FILE &&
        (!sb_module_has_contents(module) || module->image.changed))
        return SB_WALK_FILE_MISSING;
    if (step == SB_STEP_BAD_RULES || step == SB_STEP_FALSE_FRAME)
        return SB_WALK_BAD_RULES;
    if (stepper->chain_is_cut)
        return SB_WALK_STACK_CUT;
    if (!module || module->kind != SB_MODULE_FILE)
        return SB_WALK_GENERATED_CODE;
    if (step == SB_STEP_NEEDS_REGISTER && stepper->snapshot->blocked)
        return SB_WALK_NO_REGISTERS;
    return step == SB_STEP_OTHER_STACK ? SB_WALK_OTHER_STACK : SB_WALK_UNKNOWN_CODE;
}

static enum sb_walk_end end_of(struct sb_cursor *cursor, enum sb_step step)
{
    if (step == SB_STEP_ROOT || step == SB_STEP_FIBER_ROOT)
        return SB_WALK_COMPLETE;
    return step == SB_STEP_STACK_CUT ? SB_WALK_STACK_CUT : explain_dead_end(cursor, step);
}

int sb_walker_walk_chain(struct sb_walker *walker, struct sb_address_space *space,
                         const struct sb_unwinder_chain *chain, const struct sb_snapshot *snapshot,
                         struct sb_walk *out)
{
    static const struct sb_unwinder_chain no_chain;
    struct sb_cursor *cursor = &walker->cursor;

    chain = chain ? chain : &no_chain;
    start(cursor, space, snapshot);
    for (size_t i = 0; i < chain->count; i++)
        if (chain->items[i].begin_walk)
            chain->items[i].begin_walk(chain->items[i].context, cursor);
    sb_cursor_refresh(cursor);
    if (!sb_cursor_record(cursor))
        return sb_fail_no_memory();

    const enum sb_walk_end end = end_of(cursor, walk(cursor, chain));

    for (size_t i = 0; i < chain->count; i++)
        if (chain->items[i].end_walk)
            chain->items[i].end_walk(chain->items[i].context, cursor);
    if (cursor->out_of_memory)
        return sb_fail_no_memory();
    *out = (struct sb_walk){ cursor->frames, cursor->count, end };
    return 0;
}
