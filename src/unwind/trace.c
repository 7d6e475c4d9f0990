#include "unwind/trace.h"

#include "base/array.h"
#include "modules/abi.h"
#include "unwind/instruction.h"

enum {
    MAX_PATHS = 96,
    MAX_INSTRUCTIONS = 16384,
    MAX_SHORT_INSTRUCTIONS = 256,
    MAX_FRAME_BYTES = 1 << 30
};

/* A value in terms of the registers at the start of the trace. */
struct value {
    uint8_t base;   /* a register, or SB_CFA_UNSET if the value is unknown */
    bool is_loaded; /* it is the word at base + offset, not that sum */
    int64_t offset;
};

/* A register that the code may store and load again. */
struct tracked {
    struct value value, stored_at, stored_value;
};

struct code_path {
    uint64_t address;
    struct value sp;
    struct value sp_at_call; /* the highest at any call that may never return */
    struct tracked fp, link;
    unsigned calls;
    bool is_finished;
};

struct trace {
    struct sb_module *module;
    struct code_path paths[MAX_PATHS];
    size_t path_count;
    unsigned instructions_left;
    bool jumps_at_same_sp, jumps_after_epilogue; /* through a pointer, perhaps a tail call */
    bool uses_frame_pointer, returns_from_lost_sp;
    struct sb_cfi_row *row;
};

static const struct value unknown = { .base = SB_CFA_UNSET };

static struct value plus(struct value value, int64_t offset)
{
    value.offset += offset;
    return value.is_loaded || value.base == SB_CFA_UNSET ? unknown : value;
}

static bool equal(struct value a, struct value b)
{
    return a.base == b.base && a.is_loaded == b.is_loaded && a.offset == b.offset;
}

static void access_stack(struct tracked *tracked, struct sb_stack_access access, struct value sp)
{
    struct value address = plus(access.is_from_fp ? tracked->value : sp, access.offset);

    if (access.transfer == SB_TRANSFER_ADDRESS) {
        tracked->value = address;
    } else if (access.transfer == SB_TRANSFER_STORE && tracked->stored_at.base == SB_CFA_UNSET) {
        tracked->stored_at = address;
        tracked->stored_value = tracked->value;
    } else if (access.transfer == SB_TRANSFER_LOAD) {
        tracked->value = address;
        tracked->value.is_loaded = true;
        if (address.base != SB_CFA_UNSET && equal(address, tracked->stored_at)) {
            tracked->value = tracked->stored_value;
            tracked->stored_at = unknown;
        }
    }
}

static void execute(struct code_path *path, const struct sb_instruction *instruction)
{
    if (instruction->sp_source != SB_SP_FROM_SP)
        path->sp = instruction->sp_source == SB_SP_FROM_FP ? path->fp.value : unknown;
    access_stack(&path->fp, instruction->frame_pointer, path->sp);
    access_stack(&path->link, instruction->link_register, path->sp);
    path->sp = plus(path->sp, instruction->sp_change);
    path->address += instruction->length;
}

/* Whether a function soon returns if it takes no branch. */
static bool surely_returns(struct sb_module *module, uint64_t address)
{
    struct sb_instruction instruction;

    for (int i = 0; i < MAX_SHORT_INSTRUCTIONS; i++) {
        if (!sb_instruction_decode(&module->image, address, &instruction))
            return false;
        if (instruction.flow != SB_FLOW_NEXT && instruction.flow != SB_FLOW_BRANCH &&
            instruction.flow != SB_FLOW_JUMP)
            return instruction.flow == SB_FLOW_RETURN;
        address =
            instruction.flow == SB_FLOW_JUMP ? instruction.target : address + instruction.length;
    }
    return false;
}

static void pass_call(struct trace *trace, struct code_path *path,
                      const struct sb_instruction *call)
{
    path->link.value = unknown;
    if (call->flow != SB_FLOW_CALL || !surely_returns(trace->module, call->target)) {
        if (path->calls++ == 0 || path->sp.base != path->sp_at_call.base ||
            path->sp.offset > path->sp_at_call.offset)
            path->sp_at_call = path->sp;
    }
}

static bool describe_register(struct sb_cfi_row *row, uint8_t number, struct value value,
                              struct value cfa)
{
    const int64_t offset = value.offset - cfa.offset;

    if (equal(value, (struct value){ .base = number }))
        return true;
    if (!value.is_loaded || value.base != cfa.base || offset >= 0 || offset < -MAX_FRAME_BYTES) {
        row->place[number] = SB_PLACE_UNDEFINED;
        return false;
    }
    row->place[number] = SB_PLACE_AT_OFFSET;
    row->operand[number] = (int32_t)offset;
    return true;
}

/* The path has left its function. */
static bool describe_exit(const struct code_path *path, struct sb_cfi_row *out)
{
    /* V8 unlinks its frame record and then moves SP by itself. The record says the same. */
    const bool is_unlinked = SB_CALL_PUSH_BYTES > 0 && path->sp.base == SB_REG_SP &&
                             equal(path->fp.value, (struct value){ SB_REG_FP, true, 0 });
    const struct value sp = is_unlinked ? (struct value){ SB_REG_FP, false, 8 } : path->sp;
    const struct value cfa = plus(sp, SB_CALL_PUSH_BYTES);
    const struct value pushed_address = { sp.base, true, sp.offset };
    struct sb_cfi_row row = { .cfa_register = cfa.base, .cfa_offset = (int32_t)cfa.offset };

    if (cfa.base == SB_CFA_UNSET || sp.offset < 0 || cfa.offset > MAX_FRAME_BYTES)
        return false;
    /* A function that calls has a frame. If the exit finds none, the call never returns and the
     * path has run on into the next function. */
    if (path->calls && path->sp_at_call.base == cfa.base && path->sp_at_call.offset >= sp.offset)
        return false;
    if (!describe_register(&row, SB_RETURN_COLUMN,
                           SB_CALL_PUSH_BYTES ? pushed_address : path->link.value, cfa))
        return false;
    describe_register(&row, SB_REG_FP, path->fp.value, cfa);
    *out = row;
    return true;
}

static void add_path(struct trace *trace, const struct code_path *from, uint64_t address)
{
    for (size_t i = 0; i < trace->path_count; i++)
        if (trace->paths[i].address == address)
            return;
    if (trace->path_count < MAX_PATHS) {
        trace->paths[trace->path_count] = *from;
        trace->paths[trace->path_count++].address = address;
    }
}

static bool starts_function(struct sb_module *module, uint64_t file_address)
{
    struct sb_module_function function;

    return sb_module_find_function(module, file_address, &function) &&
           function.start == file_address;
}

static void note_frame_pointer_use(struct trace *trace, const struct code_path *path,
                                   const struct sb_instruction *instruction)
{
    const struct sb_stack_access *access = &instruction->frame_pointer;
    const bool unlinks_record =
        access->transfer == SB_TRANSFER_LOAD && access->is_from_fp && access->offset == 0;

    if (path->fp.value.base == SB_REG_FP &&
        (instruction->sp_source == SB_SP_FROM_FP || unlinks_record))
        trace->uses_frame_pointer = true;
    /* gcc ends a realigned frame so. Its frame record is a copy, and says nothing of SP. */
    if (SB_CALL_PUSH_BYTES > 0 && instruction->sp_source == SB_SP_LOST &&
        instruction->sp_change == -SB_CALL_PUSH_BYTES)
        trace->uses_frame_pointer = false;
}

/* Follows a path as far as a call or a jump. Returns true if it found the way out. */
static bool follow(struct trace *trace, struct code_path path)
{
    struct sb_instruction instruction;
    bool released_stack = false;

    for (; trace->instructions_left > 0; trace->instructions_left--) {
        if (!sb_instruction_decode(&trace->module->image, path.address, &instruction))
            return false;
        note_frame_pointer_use(trace, &path, &instruction);
        execute(&path, &instruction);
        switch (instruction.flow) {
        case SB_FLOW_NEXT:
            released_stack |= instruction.sp_change > 0;
            break;
        case SB_FLOW_BRANCH:
            add_path(trace, &path, instruction.target);
            released_stack = false;
            break;
        case SB_FLOW_CALL:
        case SB_FLOW_COMPUTED_CALL:
            pass_call(trace, &path, &instruction);
            add_path(trace, &path, path.address);
            return false;
        case SB_FLOW_JUMP:
            if (starts_function(trace->module, instruction.target))
                return describe_exit(&path, trace->row);
            add_path(trace, &path, instruction.target);
            return false;
        case SB_FLOW_COMPUTED_JUMP:
            if (released_stack && !trace->jumps_after_epilogue)
                trace->jumps_after_epilogue = describe_exit(&path, trace->row);
            else if (!trace->jumps_after_epilogue && !trace->jumps_at_same_sp &&
                     path.sp.offset == 0)
                trace->jumps_at_same_sp = describe_exit(&path, trace->row);
            return false;
        case SB_FLOW_STUB_JUMP:
        case SB_FLOW_RETURN:
            trace->returns_from_lost_sp |= path.sp.base == SB_CFA_UNSET;
            return describe_exit(&path, trace->row);
        case SB_FLOW_TRAP:
            return false;
        }
    }
    return false;
}

/* Any call may be one that never returns, so the path through the fewest is the safest. */
static struct code_path *next_path(struct trace *trace)
{
    struct code_path *best = NULL;

    for (size_t i = 0; i < trace->path_count; i++)
        if (!trace->paths[i].is_finished && (!best || trace->paths[i].calls < best->calls))
            best = &trace->paths[i];
    return best;
}

/* Returns whether a path ended in a return, or in a jump to another function. */
static bool follow_all(struct trace *trace, uint64_t file_address, bool interrupted)
{
    struct code_path start = {
        .sp = { .base = SB_REG_SP },
        .fp = { .value = { .base = SB_REG_FP }, .stored_at = unknown },
        .link = { .value = { .base = SB_RETURN_COLUMN }, .stored_at = unknown },
    };
    struct sb_instruction call;

    if (!interrupted && sb_instruction_call_before(&trace->module->image, file_address, &call))
        pass_call(trace, &start, &call);
    add_path(trace, &start, file_address);
    for (struct code_path *path; (path = next_path(trace)); path->is_finished = true)
        if (follow(trace, *path))
            return true;
    return false;
}

bool sb_trace_subroutine(struct sb_module *module, uint64_t file_address, bool interrupted,
                         struct sb_cfi_row *out)
{
    struct trace trace = { .module = module,
                           .instructions_left = MAX_SHORT_INSTRUCTIONS,
                           .row = out };

    return follow_all(&trace, file_address, interrupted);
}

enum sb_trace_outcome sb_trace_to_return(struct sb_module *module, uint64_t file_address,
                                         bool interrupted, struct sb_cfi_row *out)
{
    struct trace trace = { .module = module, .instructions_left = MAX_INSTRUCTIONS, .row = out };

    if (follow_all(&trace, file_address, interrupted) || trace.jumps_after_epilogue)
        return SB_TRACE_FOUND;
    if (trace.jumps_at_same_sp)
        return SB_TRACE_LIKELY;
    return trace.returns_from_lost_sp && !trace.uses_frame_pointer ? SB_TRACE_FRAMELESS
                                                                   : SB_TRACE_UNCLEAR;
}
