#include "unwind/go.h"

/* Where a call of the vDSO keeps SP, and a callback the system stack's earlier SP. */
#ifdef __x86_64__
enum { SAVED_SP_REGISTER = 12, CALLBACK_MARK_OFFSET = 0 };
#else
enum { SAVED_SP_REGISTER = 20, CALLBACK_MARK_OFFSET = 16 };
#endif

/* How far these functions move SP to align it for C, if they stay on their stack. */
enum { VDSO_ALIGNMENT_BYTES = 32, C_FRAME_WORDS = 8, C_FRAME_MAX_BYTES = 96 };
enum { MAX_CLOSURES = 16 };

static bool find_function(const struct sb_position *position, struct sb_go_function *out)
{
    return position->mapping && sb_go_table_find(&position->mapping->module->go,
                                                 sb_position_file_address(position), out);
}

static bool has_role(const struct sb_position *position, enum sb_go_role role)
{
    struct sb_go_function function;

    return find_function(position, &function) && function.role == role;
}

/* Leaves the frame as if it began at `sp`. */
static enum sb_step leave(struct sb_cursor *cursor, uint64_t sp)
{
    struct sb_position *position = &cursor->position;
    struct sb_go_function function;
    struct sb_cfi_span span;

    if (!find_function(position, &function) ||
        !sb_go_table_row(&position->mapping->module->go, &function,
                         sb_position_file_address(position), &span))
        return SB_STEP_BAD_RULES;
    position->registers.value[SB_REG_SP] = sp;
    return sb_step_by_row(&cursor->stepper, position, &span.row);
}

/* The goroutine's PC may be that of a placeholder, which is no frame of the program's. */
static enum sb_step resume_goroutine(struct sb_cursor *cursor)
{
    struct sb_position *position = &cursor->position;
    struct sb_go_switch *go = &cursor->go;
    const uint64_t sp = go->goroutine_sp;

    position->registers = (struct sb_registers){ 0 };
    sb_register_set(&position->registers, SB_RETURN_COLUMN, go->goroutine_link);
    sb_register_set(&position->registers, SB_REG_PC, go->goroutine_pc);
    sb_register_set(&position->registers, SB_REG_SP, sp);
    go->place = SB_GO_ON_GOROUTINE;
    go->goroutine_sp = 0;

    const enum sb_step step = sb_step_arrive(&cursor->stepper, position, true);

    return step == SB_STEP_MOVED && has_role(position, SB_GO_PLACEHOLDER) ? leave(cursor, sp)
                                                                          : step;
}

/* A closure has its maker's name, and follows it closely in the table. */
static bool find_maker(const struct sb_go_table *table, uint64_t closure_address,
                       struct sb_go_function *out)
{
    struct sb_go_function closure = { 0 };
    const char *suffix = sb_go_table_find(table, closure_address, &closure) && closure.name
                             ? strstr(closure.name, ".func")
                             : NULL;

    *out = closure;
    for (int i = 0; suffix && i < MAX_CLOSURES && sb_go_table_find(table, out->start - 1, out); i++)
        if (out->name && strlen(out->name) == (size_t)(suffix - closure.name) &&
            strncmp(out->name, closure.name, strlen(out->name)) == 0)
            return true;
    return false;
}

/* Before Go 1.21 systemstack() has no frame record, so the chain omits its caller. That is the
 * function which made the closure that it runs. */
static void record_omitted_caller(struct sb_cursor *cursor)
{
    struct sb_position *position = &cursor->position;
    const struct sb_go_table *table = &position->mapping->module->go;
    struct sb_go_function function;
    struct sb_cfi_span span;

    if (cursor->count < 2 ||
        cursor->frames[cursor->count - 2].module != position->mapping->module ||
        !find_function(position, &function) ||
        !sb_go_table_row(table, &function, sb_position_file_address(position), &span) ||
        span.row.cfa_offset > SB_CALL_PUSH_BYTES ||
        !find_maker(table, cursor->frames[cursor->count - 2].address, &function))
        return;
    position->registers.value[SB_REG_PC] = function.start + position->mapping->load_bias + 1;
    sb_cursor_record(cursor);
}

/* Go keeps frame pointers, so the kernel's chain of them leads on where no copy does. */
static enum sb_step follow_callers(struct sb_cursor *cursor)
{
    const struct sb_snapshot *snapshot = cursor->stepper.snapshot;
    struct sb_position *position = &cursor->position;
    const struct sb_registers *registers = &position->registers;
    size_t next = 0;

    while (next < snapshot->caller_count && snapshot->callers[next] != registers->value[SB_REG_PC])
        next++;
    if (next < snapshot->caller_count)
        next++;
    else if (sb_register_is_known(registers, SB_REG_FP) &&
             registers->value[SB_REG_FP] == snapshot->registers.value[SB_REG_FP])
        next = 1; /* the frames so far have no frame records */
    if (next < snapshot->caller_count)
        record_omitted_caller(cursor);
    for (; next < snapshot->caller_count; next++) {
        position->registers.value[SB_REG_PC] = snapshot->callers[next];
        if (sb_step_arrive(&cursor->stepper, position, false) != SB_STEP_MOVED ||
            !position->mapping || !sb_cursor_record(cursor))
            break;
        if (sb_position_rule(&cursor->stepper, position)->kind == SB_RULE_ROOT)
            return SB_STEP_ROOT;
    }
    return SB_STEP_OTHER_STACK;
}

/* A call of C from the system stack itself keeps the old SP beside a null goroutine. */
static uint64_t find_unswitched_sp(const struct sb_cursor *cursor, uint64_t sp)
{
    uint64_t words[C_FRAME_WORDS];

    if (!sb_cursor_read(cursor, sp, sizeof words, words))
        return 0;
    for (size_t i = 0; i < C_FRAME_WORDS; i++)
        if (words[i] - (sp + 8 * (i + 1)) < C_FRAME_MAX_BYTES - 8 * i && i + 1 < C_FRAME_WORDS &&
            words[SB_CALL_PUSH_BYTES ? i + 1 : i ^ 1] == 0)
            return words[i];
    return 0;
}

static enum sb_step leave_switch(struct sb_cursor *cursor, uint64_t sp)
{
    const struct sb_snapshot *snapshot = cursor->stepper.snapshot;

    if (cursor->go.place == SB_GO_UNKNOWN)
        return follow_callers(cursor);
    if (cursor->go.place == SB_GO_ON_GOROUTINE)
        return leave(cursor, sp);
    if (cursor->go.goroutine_sp)
        return resume_goroutine(cursor);
    /* The scheduler has taken the goroutine away, and will not come back. */
    return snapshot->stacks[1].size_bytes == 0 ? SB_STEP_ROOT : SB_STEP_OTHER_STACK;
}

/* A callback has a frame of one size on each stack. Above the goroutine's lie the frames that
 * called C, and above the system stack's those of C. */
static enum sb_step leave_callback(struct sb_cursor *cursor, uint64_t sp)
{
    struct sb_position *position = &cursor->position;
    struct sb_go_switch *go = &cursor->go;
    const struct sb_position callback = *position;
    const uint64_t system_sp = go->system_sp;
    const enum sb_step step = leave(cursor, sp);

    if (step != SB_STEP_MOVED || go->place == SB_GO_ON_SYSTEM_STACK || callback.interrupted)
        return step;
    go->goroutine_sp = position->registers.value[SB_REG_SP];
    go->goroutine_pc = position->registers.value[SB_REG_PC];
    if (!sb_cursor_read(cursor, system_sp + CALLBACK_MARK_OFFSET, sizeof go->system_sp,
                        &go->system_sp))
        return resume_goroutine(cursor);
    go->place = SB_GO_ON_SYSTEM_STACK;
    *position = callback;
    position->registers.known = SB_REG_BIT(SB_REG_SP) | SB_REG_BIT(SB_REG_PC);
    return leave(cursor, system_sp);
}

static enum sb_step leave_vdso_call(struct sb_cursor *cursor, uint64_t sp)
{
    const struct sb_position *position = &cursor->position;
    const struct sb_stack_copy *other = &cursor->stepper.snapshot->stacks[1];
    const uint64_t saved_sp = position->registers.value[SAVED_SP_REGISTER];

    if (!sb_register_is_known(&position->registers, SAVED_SP_REGISTER))
        return follow_callers(cursor);
    if (saved_sp - sp <= VDSO_ALIGNMENT_BYTES)
        return leave(cursor, saved_sp);
    if (cursor->go.place == SB_GO_ON_SYSTEM_STACK && !cursor->go.goroutine_sp &&
        saved_sp - other->address < other->size_bytes) {
        cursor->go.place = SB_GO_ON_GOROUTINE;
        return leave(cursor, saved_sp);
    }
    /* The register is not set yet, or no longer needed. */
    return position->interrupted && cursor->go.place != SB_GO_UNKNOWN ? leave(cursor, sp)
                                                                      : follow_callers(cursor);
}

/* The runtime's signal handler has made it look as if the interrupted instruction were a call. */
static enum sb_step leave_preemption(struct sb_cursor *cursor, uint64_t sp)
{
    const enum sb_step step = leave(cursor, sp);

    if (step != SB_STEP_MOVED)
        return step;
    if (SB_CALL_PUSH_BYTES == 0) {
        struct sb_registers *registers = &cursor->position.registers;
        uint64_t link;

        if (!sb_cursor_read(cursor, registers->value[SB_REG_SP], sizeof link, &link))
            return SB_STEP_STACK_CUT;
        sb_register_set(registers, SB_RETURN_COLUMN, link);
        registers->value[SB_REG_SP] += 16;
    }
    return sb_step_arrive(&cursor->stepper, &cursor->position, true);
}

enum sb_step sb_go_cross(struct sb_cursor *cursor)
{
    const uint64_t sp = cursor->position.registers.value[SB_REG_SP];
    struct sb_go_function function;
    uint64_t unswitched_sp;

    if (!find_function(&cursor->position, &function))
        return SB_STEP_OTHER_STACK;
    switch (function.role) {
    case SB_GO_CALLS_C:
        unswitched_sp = cursor->position.interrupted ? 0 : find_unswitched_sp(cursor, sp);
        return unswitched_sp ? leave(cursor, unswitched_sp) : leave_switch(cursor, sp);
    case SB_GO_SWITCHES:
        return leave_switch(cursor, sp);
    case SB_GO_CALLBACK:
        return leave_callback(cursor, sp);
    case SB_GO_CALLS_VDSO:
        return leave_vdso_call(cursor, sp);
    case SB_GO_PREEMPTS:
        return leave_preemption(cursor, sp);
    case SB_GO_PLACEHOLDER:
        return leave(cursor, sp);
    default:
        return SB_STEP_OTHER_STACK;
    }
}
