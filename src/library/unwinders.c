#include "library/unwinders.h"

#include "capture/hooks.h"

#include <stdlib.h>

struct stackbeat_frame sb_public_frame(const struct sb_frame *frame, struct sb_frame_place place)
{
    return (struct stackbeat_frame){
        .address = place.runtime_address,
        .file_address = frame->address,
        .stack_pointer = place.stack_pointer,
        .module = sb_module_to_public(frame->module),
        .name = frame->name,
    };
}

/* Readies the view for a call of its unwinder, and returns that unwinder. */
static const struct stackbeat_unwinder *enter(struct stackbeat_walk *view, struct sb_cursor *cursor)
{
    view->cursor = cursor;
    return &view->unwinders->list[view->unwinder];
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
    struct stackbeat_frame last =
        sb_public_frame(frame, sb_cursor_frame_place(cursor, sb_cursor_frame_count(cursor) - 1));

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

static int chain_next_unwinder(struct sb_unwinders *unwinders, struct sb_pipeline *pipeline)
{
    const struct stackbeat_unwinder *unwinder = &unwinders->list[unwinders->chained_count];
    struct stackbeat_walk *view = &unwinders->views[unwinders->chained_count];
    const struct sb_unwinder link = {
        .priority = unwinder->priority,
        .context = view,
        .begin_walk = begin_walk,
        .can_unwind = unwinder->can_unwind ? can_unwind : NULL,
        .try_unwind = try_unwind,
        .end_walk = end_walk,
    };
    int result = sb_pipeline_add_unwinder(pipeline, &link);

    if (result < 0)
        return result;
    *view = (struct stackbeat_walk){ unwinders, unwinders->chained_count++, NULL };
    if (unwinder->initialize)
        unwinder->initialize(unwinder->context, &unwinders->modules);
    return 0;
}

static void free_names(struct sb_unwinders *unwinders)
{
    while (unwinders->names.count > 0)
        free(unwinders->names.items[--unwinders->names.count]);
}

int sb_unwinders_prepare(struct sb_unwinders *unwinders, struct sb_pipeline *pipeline,
                         const struct sb_snapshot *snapshot)
{
    int result = 0;

    free_names(unwinders);
    while (result == 0 &&
           SB_PART_FIRST_UNWINDER + unwinders->chained_count < sb_snapshot_part_count(snapshot))
        result = chain_next_unwinder(unwinders, pipeline);
    return result;
}

void sb_unwinders_deinit(struct sb_unwinders *unwinders, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (unwinders->list[i].destroy)
            unwinders->list[i].destroy(unwinders->list[i].context);
    free_names(unwinders);
    free(unwinders->names.items);
}
