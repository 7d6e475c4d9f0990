#include "unwind/jit.h"

#include "modules/jit_internal.h"
#include "unwind/jit_step.h"

#include <limits.h>
#include <string.h>

#define PYTHON_PREFIX "py::"

static struct sb_jit_match find_for_walk(struct sb_jit *jit, const struct sb_cursor *cursor,
                                         uint64_t address)
{
    uint64_t time_ns = sb_cursor_snapshot(cursor)->time_ns;

    sb_jit_catch_up(jit, time_ns);
    return sb_jit_find(jit, jit->selected_pid, address, time_ns);
}

static bool can_unwind(void *context, struct sb_cursor *cursor, const struct sb_frame *frame)
{
    struct sb_jit *jit = context;

    if (frame->module)
        return false;
    jit->accepted = find_for_walk(jit, cursor, frame->address);
    return jit->accepted.name != NULL;
}

static enum sb_unwind_result try_unwind(void *context, struct sb_cursor *cursor)
{
    const struct sb_jit *jit = context;
    bool at_entry = sb_cursor_frame_count(cursor) == 1 &&
                    sb_cursor_registers(cursor)->value[SB_REG_PC] == jit->accepted.start;
    bool is_trampoline = !strncmp(jit->accepted.name, PYTHON_PREFIX, strlen(PYTHON_PREFIX));
    bool stepped = (at_entry && sb_jit_step_from_entry(cursor)) ||
                   (is_trampoline && sb_jit_step_from_trampoline(cursor)) ||
                   sb_cursor_step_frame_pointer(cursor);

    return stepped ? SB_UNWIND_UNRECOGNISED : SB_UNWIND_ABORTED;
}

/* Puts the frames that are outside every module in ours, which makes the profile keep their
 * addresses. The last frame of a failed walk may be any word of the stack, so it must be listed. */
static void end_walk(void *context, struct sb_cursor *cursor)
{
    static const struct sb_module_identity identity = { .path = SB_JIT_MODULE_NAME };
    struct sb_jit *jit = context;
    size_t count = sb_cursor_frame_count(cursor);

    for (size_t i = 0; i < count; i++) {
        struct sb_frame *frame = sb_cursor_frame(cursor, i);

        if (frame->module || frame->name ||
            (i > 0 && i == count - 1 && !find_for_walk(jit, cursor, frame->address).name))
            continue;
        if (!jit->module)
            sb_module_cache_declare(sb_address_space_cache(sb_cursor_space(cursor)),
                                    SB_MODULE_NON_NATIVE, &identity, UINT64_MAX, &jit->module);
        frame->module = jit->module;
    }
}

struct sb_unwinder sb_jit_unwinder(struct sb_jit *jit)
{
    /* It goes after any unwinder that knows a particular runtime. */
    return (struct sb_unwinder){ .priority = INT_MIN,
                                 .context = jit,
                                 .skips_native_modules = true,
                                 .can_unwind = can_unwind,
                                 .try_unwind = try_unwind,
                                 .end_walk = end_walk };
}
