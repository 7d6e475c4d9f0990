#include "unwind/jit_step.h"

bool sb_jit_step_from_entry(struct sb_cursor *cursor)
{
    struct sb_registers caller = *sb_cursor_registers(cursor);

    caller.value[SB_REG_PC] = caller.value[SB_REG_LR];
    return caller.known & SB_REG_BIT(SB_REG_LR) && sb_cursor_step(cursor, &caller);
}

/* A trampoline's frame is the frame pointer and the return address, and nothing else. */
bool sb_jit_step_from_trampoline(struct sb_cursor *cursor)
{
    struct sb_registers caller = *sb_cursor_registers(cursor);
    uint64_t record[2];

    if (caller.value[SB_REG_FP] != caller.value[SB_REG_SP] ||
        !sb_cursor_read(cursor, caller.value[SB_REG_SP], sizeof record, record))
        return false;
    caller.value[SB_REG_FP] = record[0];
    caller.value[SB_REG_PC] = record[1];
    caller.value[SB_REG_SP] += sizeof record;
    return sb_cursor_step(cursor, &caller);
}
