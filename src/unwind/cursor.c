#include "unwind/cursor.h"

#include "base/array.h"
#include "unwind/guess.h"

#include <stdlib.h>

int sb_unwinder_chain_add(struct sb_unwinder_chain *chain, const struct sb_unwinder *unwinder)
{
    int error = SB_ARRAY_RESERVE(chain, 1);
    size_t index = chain->count;

    if (error)
        return error;
    for (; index > 0 && chain->items[index - 1].priority <= unwinder->priority; index--)
        chain->items[index] = chain->items[index - 1];
    chain->items[index] = *unwinder;
    chain->count++;
    return 0;
}

void sb_unwinder_chain_deinit(struct sb_unwinder_chain *chain)
{
    free(chain->items);
    *chain = (struct sb_unwinder_chain){ 0 };
}

bool sb_cursor_grow(struct sb_cursor *cursor)
{
    const size_t capacity = 2 * cursor->capacity + 128;
    struct sb_frame *frames = reallocarray(cursor->frames, capacity, sizeof *frames);
    struct sb_frame_place *places = reallocarray(cursor->places, capacity, sizeof *places);

    cursor->frames = frames ? frames : cursor->frames;
    cursor->places = places ? places : cursor->places;
    if (frames && places)
        cursor->capacity = capacity;
    else
        cursor->out_of_memory = true;
    return frames && places;
}

void sb_cursor_refresh(struct sb_cursor *cursor)
{
    struct sb_stepper *stepper = &cursor->stepper;

    stepper->mappings_nest = sb_address_space_has_non_native(stepper->space);
    cursor->position.mapping =
        sb_address_space_find(stepper->space, sb_position_address(&cursor->position));
}

const struct sb_snapshot *sb_cursor_snapshot(const struct sb_cursor *cursor)
{
    return cursor->stepper.snapshot;
}

struct sb_address_space *sb_cursor_space(const struct sb_cursor *cursor)
{
    return cursor->stepper.space;
}

const struct sb_registers *sb_cursor_registers(const struct sb_cursor *cursor)
{
    return &cursor->position.registers;
}

bool sb_cursor_read(const struct sb_cursor *cursor, uint64_t address, size_t size_bytes, void *out)
{
    return sb_stack_read(cursor->stepper.snapshot, address, size_bytes, out);
}

size_t sb_cursor_frame_count(const struct sb_cursor *cursor)
{
    return cursor->count;
}

struct sb_frame *sb_cursor_frame(struct sb_cursor *cursor, size_t index)
{
    return index < cursor->count ? &cursor->frames[index] : NULL;
}

struct sb_frame_place sb_cursor_frame_place(const struct sb_cursor *cursor, size_t index)
{
    return index < cursor->count ? cursor->places[index] : (struct sb_frame_place){ 0 };
}

/* Records the frame that a step has reached, or else goes back to where it began. */
static bool finish_step(struct sb_cursor *cursor, const struct sb_position *before)
{
    if (cursor->count > 0 && sb_cursor_record(cursor))
        return true;
    cursor->position = *before;
    return false;
}

bool sb_cursor_step(struct sb_cursor *cursor, const struct sb_registers *caller)
{
    const struct sb_position before = cursor->position;

    if (!sb_register_is_known(caller, SB_REG_SP) || !sb_register_is_known(caller, SB_REG_PC) ||
        caller->value[SB_REG_SP] < before.registers.value[SB_REG_SP] + !before.interrupted)
        return false;
    cursor->position = (struct sb_position){ .registers = *caller };
    cursor->position.registers.value[SB_REG_PC] = sb_strip_return_address(caller->value[SB_REG_PC]);
    sb_cursor_refresh(cursor);
    return finish_step(cursor, &before);
}

bool sb_cursor_step_frame_pointer(struct sb_cursor *cursor)
{
    sb_cursor_refresh(cursor);

    const struct sb_position before = cursor->position;

    return sb_guess_by_frame_pointer(&cursor->stepper, &cursor->position) == SB_STEP_MOVED &&
           finish_step(cursor, &before);
}

bool sb_cursor_insert_frame(struct sb_cursor *cursor, size_t index, const struct sb_frame *frame)
{
    const struct sb_frame inserted = *frame; /* it may be one of those that are about to move */

    if (cursor->count == 0 || index > cursor->count ||
        (cursor->count == cursor->capacity && !sb_cursor_grow(cursor)))
        return false;

    const size_t after = cursor->count - index;
    const uint64_t stack_pointer = cursor->places[after ? index : index - 1].stack_pointer;

    memmove(&cursor->frames[index + 1], &cursor->frames[index], after * sizeof *cursor->frames);
    memmove(&cursor->places[index + 1], &cursor->places[index], after * sizeof *cursor->places);
    cursor->frames[index] = inserted;
    cursor->places[index] = (struct sb_frame_place){ .stack_pointer = stack_pointer };
    cursor->count++;
    return true;
}
