/* What an auxiliary unwinder can do with a walk. */
#include "capture/hooks.h"
#include "library/unwinders.h"

#include <stdlib.h>
#include <string.h>

size_t stackbeat_walk_captured(const struct stackbeat_walk *walk, const void **out)
{
    if (!walk || !out)
        return 0;
    return sb_snapshot_part(sb_cursor_snapshot(walk->cursor),
                            SB_PART_FIRST_UNWINDER + walk->unwinder, out);
}

struct stackbeat_module_cache *stackbeat_walk_modules(struct stackbeat_walk *walk)
{
    return walk ? &walk->unwinders->modules : NULL;
}

static int dwarf_number(int number)
{
    switch (number) {
    case STACKBEAT_REGISTER_PC:
        return SB_REG_PC;
    case STACKBEAT_REGISTER_SP:
        return SB_REG_SP;
    case STACKBEAT_REGISTER_FP:
        return SB_REG_FP;
    default:
        return number;
    }
}

bool stackbeat_walk_register(const struct stackbeat_walk *walk, int number, uint64_t *out)
{
    number = dwarf_number(number);
    if (!walk || !out || number < 0 || number >= SB_REG_COUNT)
        return false;
    const struct sb_registers *registers = sb_cursor_registers(walk->cursor);
    if (!(registers->known & SB_REG_BIT(number)))
        return false;
    *out = registers->value[number];
    return true;
}

bool stackbeat_walk_read(const struct stackbeat_walk *walk, uint64_t address, size_t size_bytes,
                         void *out)
{
    return walk && out && sb_cursor_read(walk->cursor, address, size_bytes, out);
}

size_t stackbeat_walk_frame_count(const struct stackbeat_walk *walk)
{
    return walk ? sb_cursor_frame_count(walk->cursor) : 0;
}

bool stackbeat_walk_frame(struct stackbeat_walk *walk, size_t index, struct stackbeat_frame *out)
{
    if (!out || index >= stackbeat_walk_frame_count(walk))
        return false;
    *out = sb_public_frame(sb_cursor_frame(walk->cursor, index),
                           sb_cursor_frame_place(walk->cursor, index));
    return true;
}

uint64_t stackbeat_walk_function(struct stackbeat_walk *walk, size_t index)
{
    struct stackbeat_frame frame;
    uint64_t start, limit;

    if (!stackbeat_walk_frame(walk, index, &frame) || !frame.module ||
        !sb_module_function_bounds(sb_module_from_public(frame.module), frame.file_address, &start,
                                   &limit))
        return 0;
    return frame.address - (frame.file_address - start);
}

bool stackbeat_walk_step(struct stackbeat_walk *walk, uint64_t return_address, uint64_t sp,
                         uint64_t fp)
{
    const struct sb_registers caller = {
        .value = { [SB_REG_PC] = return_address, [SB_REG_SP] = sp, [SB_REG_FP] = fp },
        .known = SB_REG_BIT(SB_REG_PC) | SB_REG_BIT(SB_REG_SP) | SB_REG_BIT(SB_REG_FP),
    };

    return stackbeat_walk_frame_count(walk) > 0 && sb_cursor_step(walk->cursor, &caller);
}

bool stackbeat_walk_step_frame_pointer(struct stackbeat_walk *walk)
{
    return stackbeat_walk_frame_count(walk) > 0 && sb_cursor_step_frame_pointer(walk->cursor);
}

/* Returns a copy that lasts until the next walk, or NULL. */
static const char *keep_name(struct stackbeat_walk *walk, const char *name)
{
    char *copy = name && *name ? strdup(name) : NULL;

    if (copy && SB_ARRAY_PUSH(&walk->unwinders->names, copy) < 0) {
        free(copy);
        return NULL;
    }
    return copy;
}

bool stackbeat_walk_name_frame(struct stackbeat_walk *walk, size_t index, const char *name)
{
    const char *kept = index < stackbeat_walk_frame_count(walk) ? keep_name(walk, name) : NULL;

    if (kept)
        sb_cursor_frame(walk->cursor, index)->name = kept;
    return kept != NULL;
}

bool stackbeat_walk_insert_frame(struct stackbeat_walk *walk, size_t index, const char *name)
{
    const struct sb_frame frame = { .name = walk ? keep_name(walk, name) : NULL };

    return frame.name && sb_cursor_insert_frame(walk->cursor, index, &frame);
}
