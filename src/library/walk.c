#include "library/walk.h"

#include "base/error.h"
#include "unwind/jit.h"

#include <limits.h>
#include <stdlib.h>

static struct {
    size_t users;
    struct sb_module_cache *files;
    struct sb_walker *walker;
} shared;

static void clear_stack(struct sb_walked_stack *stack)
{
    for (size_t i = 0; i < stack->names.count; i++)
        free(stack->names.items[i]);
    stack->names.count = stack->frames.count = 0;
}

void sb_walked_stack_deinit(struct sb_walked_stack *stack)
{
    clear_stack(stack);
    free(stack->names.items);
    free(stack->frames.items);
    *stack = (struct sb_walked_stack){ 0 };
}

struct stackbeat_frame sb_public_frame(struct sb_cursor *cursor, size_t index)
{
    const struct sb_frame *frame = sb_cursor_frame(cursor, index);
    struct sb_frame_place place = sb_cursor_frame_place(cursor, index);

    return (struct stackbeat_frame){
        .address = place.runtime_address,
        .file_address = frame->address,
        .stack_pointer = place.stack_pointer,
        .module = sb_module_to_public(frame->module),
        .name = frame->name,
    };
}

/* The last link of the chain: runtime addresses can be had only during the walk. */
static void collect_frames(void *context, struct sb_cursor *cursor)
{
    struct sb_walked_stack *stack = ((struct sb_walks *)context)->stack;
    size_t count = sb_cursor_frame_count(cursor);

    if (SB_ARRAY_RESERVE(&stack->frames, count) < 0)
        return;
    for (size_t i = 0; i < count; i++)
        stack->frames.items[i] = sb_public_frame(cursor, i);
    stack->frames.count = count;
}

/* Readies the view for a call of its unwinder, and returns that unwinder. */
static const struct stackbeat_unwinder *enter(struct stackbeat_walk *view, struct sb_cursor *cursor)
{
    view->cursor = cursor;
    return &view->walks->hooks->unwinders[view->unwinder];
}

static void begin_walk(void *view, struct sb_cursor *cursor)
{
    const struct stackbeat_unwinder *unwinder = enter(view, cursor);

    if (unwinder->begin_walk)
        unwinder->begin_walk(unwinder->context, view);
}

static bool can_unwind(void *view, struct sb_cursor *cursor, const struct sb_frame *frame)
{
    const struct stackbeat_unwinder *unwinder = enter(view, cursor);
    struct stackbeat_frame last = sb_public_frame(cursor, sb_cursor_frame_count(cursor) - 1);

    (void)frame;
    return unwinder->can_unwind(unwinder->context, view, &last);
}

static enum sb_unwind_result try_unwind(void *view, struct sb_cursor *cursor)
{
    const struct stackbeat_unwinder *unwinder = enter(view, cursor);

    switch (unwinder->try_unwind(unwinder->context, view)) {
    case STACKBEAT_UNWIND_COMPLETED:
        return SB_UNWIND_COMPLETED;
    case STACKBEAT_UNWIND_UNRECOGNISED:
        return SB_UNWIND_UNRECOGNISED;
    default:
        return SB_UNWIND_ABORTED;
    }
}

static void end_walk(void *view, struct sb_cursor *cursor)
{
    const struct stackbeat_unwinder *unwinder = enter(view, cursor);

    if (unwinder->end_walk)
        unwinder->end_walk(unwinder->context, view);
}

static int chain_next_unwinder(struct sb_walks *walks)
{
    const struct stackbeat_unwinder *unwinder = &walks->hooks->unwinders[walks->chained_count];
    struct stackbeat_walk *view = &walks->views[walks->chained_count];
    const struct sb_unwinder link = {
        .priority = unwinder->priority,
        .context = view,
        .begin_walk = begin_walk,
        .can_unwind = unwinder->can_unwind ? can_unwind : NULL,
        .try_unwind = try_unwind,
        .end_walk = end_walk,
    };
    int result = sb_unwinder_chain_add(&walks->chain, &link);

    if (result < 0)
        return result;
    *view = (struct stackbeat_walk){ walks, walks->chained_count++, NULL };
    if (unwinder->initialize)
        unwinder->initialize(unwinder->context, &walks->modules);
    return 0;
}

/* They have the lowest priority, and are the oldest, so the embedder's unwinders go first. */
static int chain_own_unwinders(struct sb_walks *walks)
{
    const struct sb_unwinder last = { INT_MIN, walks, .end_walk = collect_frames };
    int result = sb_unwinder_chain_add(&walks->chain, &last);

    if (result == 0)
        result = sb_jit_create(&walks->jit);
    if (result < 0)
        return result;
    struct sb_unwinder jit = sb_jit_unwinder(walks->jit);
    jit.priority = INT_MIN;
    return sb_unwinder_chain_add(&walks->chain, &jit);
}

int sb_walks_init(struct sb_walks *walks, const struct sb_capture_hooks *hooks)
{
    int result = 0;

    walks->hooks = hooks;
    shared.users++;
    if (!shared.files)
        result = sb_module_cache_create(&shared.files);
    if (result == 0 && !shared.walker)
        result = sb_walker_create(&shared.walker);
    if (result == 0)
        result = chain_own_unwinders(walks);
    if (result == 0)
        result = sb_address_space_create(shared.files, &walks->modules.space);
    return result;
}

void sb_walks_deinit(struct sb_walks *walks)
{
    sb_address_space_destroy(walks->modules.space);
    sb_unwinder_chain_deinit(&walks->chain);
    sb_jit_destroy(walks->jit);
    *walks = (struct sb_walks){ 0 };
    if (--shared.users > 0)
        return;
    sb_walker_destroy(shared.walker);
    sb_module_cache_destroy(shared.files);
    shared.walker = NULL;
    shared.files = NULL;
}

int sb_walks_run(struct sb_walks *walks, const struct sb_snapshot *snapshot,
                 struct sb_walked_stack *out)
{
    const struct sb_captured *captured = snapshot->extra;
    int result = walks->modules.space ? 0 : sb_fail_no_memory();
    struct sb_walk walk = { 0 };

    clear_stack(out);
    while (result == 0 && walks->chained_count < captured->unwinder_count)
        result = chain_next_unwinder(walks);
    walks->stack = out;
    if (result == 0)
        result = sb_walker_walk_chain(shared.walker, walks->modules.space, &walks->chain, snapshot,
                                      &walk);
    if (result < 0) {
        clear_stack(out);
        return result;
    }
    out->end = walk.end;
    return out->frames.count > 0 ? 0 : sb_fail_no_memory();
}

void sb_walks_after_fork(void)
{
    shared.users = 0;
    shared.files = NULL;
    shared.walker = NULL;
}
