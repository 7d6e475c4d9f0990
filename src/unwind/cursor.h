/* A walk in progress. unwinder.h has the functions that auxiliary unwinders call on it. */
#ifndef SB_UNWIND_CURSOR_H
#define SB_UNWIND_CURSOR_H

#include "unwind/step.h"
#include "unwind/unwinder.h"

struct sb_cursor {
    struct sb_stepper stepper;
    struct sb_position position; /* of the last frame */
    size_t steps_left;           /* bounds a walk through garbage */
    struct sb_go_switch go;      /* as it was when the last frame ran */
    bool out_of_memory;

    /* Two arrays of one length, kept from walk to walk. */
    struct sb_frame *frames;
    struct sb_frame_place *places;
    size_t count, capacity;
};

bool sb_cursor_grow(struct sb_cursor *cursor);

/* Looks the position up again, after code that may have changed the address space. */
void sb_cursor_refresh(struct sb_cursor *cursor);

static inline struct sb_frame sb_position_frame(const struct sb_position *position)
{
    if (!position->mapping)
        return (struct sb_frame){ .address = sb_position_address(position) };
    return (struct sb_frame){ sb_position_file_address(position), position->mapping->module, NULL };
}

/* Appends the frame of the cursor's position. */
static inline bool sb_cursor_record(struct sb_cursor *cursor)
{
    const struct sb_position *position = &cursor->position;

    if (cursor->steps_left == 0 || (cursor->count == cursor->capacity && !sb_cursor_grow(cursor)))
        return false;
    cursor->steps_left--;
    cursor->frames[cursor->count] = sb_position_frame(position);
    cursor->places[cursor->count++] =
        (struct sb_frame_place){ sb_position_address(position),
                                 position->registers.value[SB_REG_SP] };
    return true;
}

#endif
