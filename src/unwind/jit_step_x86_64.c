#include "unwind/jit_step.h"

/* Returns to the address that lies `depth` bytes above the stack pointer. */
static bool step_over(struct sb_cursor *cursor, struct sb_registers caller, uint64_t depth)
{
    uint64_t slot = caller.value[SB_REG_SP] + depth;

    caller.value[SB_REG_SP] = slot + 8;
    return sb_cursor_read(cursor, slot, 8, &caller.value[SB_REG_PC]) &&
           sb_cursor_step(cursor, &caller);
}

bool sb_jit_step_from_entry(struct sb_cursor *cursor)
{
    return step_over(cursor, *sb_cursor_registers(cursor), 0);
}

/* A trampoline takes one word of stack: for the frame pointer or, in older Pythons, as padding.
 * Calls are made with the stack aligned to 16 bytes, which tells whether it has done so yet. */
bool sb_jit_step_from_trampoline(struct sb_cursor *cursor)
{
    struct sb_registers caller = *sb_cursor_registers(cursor);
    uint64_t sp = caller.value[SB_REG_SP];

    if (sp % 16 != 0)
        return step_over(cursor, caller, 0);
    if (caller.value[SB_REG_FP] == sp && !sb_cursor_read(cursor, sp, 8, &caller.value[SB_REG_FP]))
        return false;
    return step_over(cursor, caller, 8);
}
