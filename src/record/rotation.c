#include "record/rotation.h"

#include "base/clock.h"
#include "base/complain.h"
#include "base/error.h"

/* Bounds the work that clients can give the recorder. */
#define SHORTEST_REQUESTED_SLICE_NS (20 * SB_NS_PER_MS)
/* The server forgets whole slices, so long windows are cut for it. */
#define LONGEST_SERVED_SLICE_NS (30 * SB_NS_PER_S)
#define RETRY_NS SB_NS_PER_S
/* No samples are collected while a slice waits for its names. */
#define NAMING_PATIENCE_NS (50 * SB_NS_PER_MS)

static void begin_window(struct sb_rotation *rotation, uint64_t now_ns)
{
    uint64_t start_ns = rotation->boundary_ns;

    rotation->windows_begun++;
    rotation->in_window = true;
    rotation->boundary_ns = sb_grid_next(start_ns, rotation->window_ns, now_ns);
    if (rotation->schedule.window_ns)
        rotation->next_window_ns =
            sb_schedule_next(&rotation->schedule, now_ns, sb_schedule_draw());
}

static void cross_boundary(struct sb_rotation *rotation, uint64_t now_ns)
{
    if (rotation->in_window && rotation->next_window_ns > now_ns) {
        rotation->in_window = false;
        rotation->boundary_ns = rotation->next_window_ns;
    } else {
        begin_window(rotation, now_ns);
    }
}

static void hand_over(struct sb_rotation *rotation, struct sb_builder *builder, bool at_boundary)
{
    uint64_t duration_ns = (uint64_t)sb_builder_profile(builder)->duration_ns;
    uint64_t start_ns =
        rotation->slice_start_ns ?: rotation->recorder->window_start_ns - duration_ns;
    const struct sb_slice slice = {
        .builder = builder,
        .start_ns = start_ns,
        .end_ns = start_ns + duration_ns,
        .window = rotation->in_window ? rotation->windows_begun : 0,
        .ends_window = rotation->in_window && at_boundary,
    };

    rotation->slice_start_ns = slice.end_ns;
    sb_delivery_put(rotation->delivery, slice);
}

static uint64_t next_cut_ns(const struct sb_rotation *rotation)
{
    uint64_t longest_ns =
        rotation->cut_requested ? SHORTEST_REQUESTED_SLICE_NS : LONGEST_SERVED_SLICE_NS;

    if (!rotation->history)
        return rotation->boundary_ns;
    return SB_MIN(rotation->boundary_ns, rotation->last_cut_ns + longest_ns);
}

static int serve(struct sb_task *task, struct sb_recording *recording, uint64_t now_ns)
{
    struct sb_rotation *rotation = (struct sb_rotation *)task;
    bool at_boundary = now_ns >= rotation->boundary_ns;
    struct sb_builder *builder;

    if (rotation->history && sb_history_take_cut_request(rotation->history))
        rotation->cut_requested = true;
    task->next_ns = next_cut_ns(rotation);
    if (now_ns < task->next_ns)
        return 0;
    /* The slice goes on if memory is short; a failure would end the rotation for good. */
    if (sb_recorder_close_window(rotation->recorder, &builder) < 0) {
        task->next_ns = now_ns + RETRY_NS;
        return 0;
    }
    /* Samples without names are still worth having. */
    if (sb_naming_finish(rotation->naming, sb_builder_profile(builder), NAMING_PATIENCE_NS) < 0)
        sb_complain("%s", sb_last_error());
    hand_over(rotation, builder, at_boundary);
    rotation->cut_requested = false;
    rotation->last_cut_ns = now_ns;
    if (at_boundary)
        cross_boundary(rotation, now_ns);

    bool wanted =
        rotation->in_window || (rotation->history && sb_history_is_capturing(rotation->history));
    if (recording->paused == wanted)
        sb_account_pause(rotation->recorder->account, !wanted);
    task->next_ns = next_cut_ns(rotation);
    return 0;
}

int sb_rotation_add(struct sb_rotation *rotation, struct sb_recorder *recorder,
                    const struct sb_fleet_options *options, struct sb_naming *naming,
                    struct sb_delivery *delivery, uint64_t delay_ns)
{
    struct sb_history *history = sb_delivery_history(delivery);
    uint64_t now_ns = sb_now_ns();

    *rotation = (struct sb_rotation){
        .task = { .descriptor = history ? sb_history_descriptor(history) : -1, .serve = serve },
        .recorder = recorder,
        .naming = naming,
        .delivery = delivery,
        .history = history,
        .window_ns = options->window_ns,
        .boundary_ns = now_ns + delay_ns,
        .last_cut_ns = now_ns,
    };
    if (options->duty > 0) {
        int result = sb_schedule_init(&rotation->schedule, options->window_ns, options->duty,
                                      now_ns + delay_ns + options->window_ns);
        if (result < 0)
            return result;
    }
    if (delay_ns)
        sb_account_pause(recorder->account, true);
    else
        begin_window(rotation, now_ns);
    return sb_recording_add_task(recorder->recording, &rotation->task);
}

struct sb_profile *sb_rotation_end(struct sb_rotation *rotation, struct sb_builder *builder)
{
    if (builder)
        hand_over(rotation, builder, true);
    return sb_delivery_finish(rotation->delivery);
}
