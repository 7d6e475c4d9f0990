/* A recording's life, and its tasks. */
#include "engine/recording.h"

#include "base/clock.h"
#include "base/error.h"
#include "capture/target.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDING_STRIDES = 3 };

int sb_recording_create(const struct sb_recording_options *options, struct sb_recording **out)
{
    *out = calloc(1, sizeof **out);
    if (!*out)
        return sb_fail_no_memory();
    (*out)->options = *options;
    (*out)->options.tolerance_ns =
        options->tolerance_ns ?: ROUNDING_STRIDES * SB_MAX(options->period_ns, sb_tick_ns());
    return 0;
}

void sb_recording_destroy(struct sb_recording *recording)
{
    if (!recording)
        return;
    sb_recording_remove_tasks(recording);
    while (recording->processes.count > 0) {
        struct sb_process *process = recording->processes.items[recording->processes.count - 1];

        process->shortfall.count = 0;
        sb_process_remove(recording, process);
    }
    for (size_t i = 0; i < recording->notes.count; i++)
        free(recording->notes.items[i]);
    free(recording->notes.items);
    free(recording->processes.items);
    free(recording->tasks.items);
    free(recording->sources.items);
    free(recording->failure_text);
    free(recording);
}

int sb_recording_add_task(struct sb_recording *recording, struct sb_task *task)
{
    int result = SB_ARRAY_PUSH(&recording->tasks, task);

    if (result != 0 && task->destroy)
        task->destroy(task);
    return result;
}

static void remove_task_at(struct sb_recording *recording, size_t index)
{
    struct sb_task **place = recording->tasks.items + index, *task = *place;
    size_t kept = 0;

    memmove(place, place + 1, (--recording->tasks.count - index) * sizeof(void *));
    for (size_t i = 0; i < recording->sources.count; i++)
        if (&recording->sources.items[i]->task != task)
            recording->sources.items[kept++] = recording->sources.items[i];
    recording->sources.count = kept;
    if (task->destroy)
        task->destroy(task);
}

int sb_recording_add_source(struct sb_recording *recording, struct sb_source *source)
{
    int result = sb_recording_add_task(recording, &source->task);

    if (result == 0 && (result = SB_ARRAY_PUSH(&recording->sources, source)) != 0)
        remove_task_at(recording, recording->tasks.count - 1);
    return result;
}

void sb_recording_remove_tasks(struct sb_recording *recording)
{
    while (recording->tasks.count > 0)
        remove_task_at(recording, recording->tasks.count - 1);
}

void sb_recording_serve(struct sb_recording *recording, const bool *ready, size_t ready_count)
{
    /* Serving may add tasks, which wait for the next round. */
    for (size_t i = 0, count = recording->tasks.count; i < count; i++) {
        struct sb_task *task = recording->tasks.items[i];
        uint64_t now_ns = sb_now_ns();

        if (!task->serve || (task->next_ns > now_ns && !(i < ready_count && ready[i])))
            continue;
        int result = task->serve(task, recording, now_ns);
        if (result < 0)
            task->serve = NULL;
        if (result < 0 && recording->failure == 0) {
            recording->failure = result;
            recording->failure_text = strdup(sb_last_error());
        }
    }
    for (size_t i = recording->tasks.count; i-- > 0;)
        if (recording->tasks.items[i]->is_spent)
            remove_task_at(recording, i);
}

uint64_t sb_recording_due_ns(const struct sb_recording *recording)
{
    uint64_t due_ns = SB_NEVER;

    for (size_t i = 0; i < recording->tasks.count; i++) {
        const struct sb_task *task = recording->tasks.items[i];

        if (task->serve && task->next_ns != SB_NEVER)
            due_ns = SB_MIN(due_ns, task->next_ns + task->slack_ns);
    }
    return due_ns;
}

int sb_recording_result(const struct sb_recording *recording)
{
    if (recording->failure == 0)
        return 0;
    return sb_fail(-recording->failure, "%s",
                   recording->failure_text ?: strerror(-recording->failure));
}

void sb_recording_end(struct sb_recording *recording)
{
    recording->ended = true;
}

void sb_recording_catch_up(struct sb_recording *recording)
{
    for (size_t i = 0; i < recording->sources.count; i++)
        if (recording->sources.items[i]->catch_up)
            recording->sources.items[i]->catch_up(recording->sources.items[i], recording);
}

void sb_recording_catch_up_outside(struct sb_recording *recording)
{
    for (size_t i = 0; i < recording->sources.count; i++)
        if (recording->sources.items[i]->is_outside)
            recording->sources.items[i]->catch_up(recording->sources.items[i], recording);
}

/* What a failure leaves out is still in the kernel's total, and shows as unsampled. */
void sb_recording_flush(struct sb_recording *recording)
{
    for (size_t i = 0; i < recording->sources.count; i++)
        if (recording->sources.items[i]->flush)
            recording->sources.items[i]->flush(recording->sources.items[i], recording);
}

void sb_recording_set_paused(struct sb_recording *recording, bool paused)
{
    recording->paused = paused;
    for (size_t i = 0; i < recording->sources.count; i++)
        if (recording->sources.items[i]->pause)
            recording->sources.items[i]->pause(recording->sources.items[i], recording);
}

struct sb_window_counts sb_recording_next_window(struct sb_recording *recording)
{
    struct sb_window_counts ended = recording->window;

    recording->window = (struct sb_window_counts){ 0 };
    recording->generation++;
    return ended;
}

void sb_recording_outdate_stacks(struct sb_recording *recording)
{
    recording->generation++;
}

void sb_recording_name_clock(struct sb_recording *recording, enum sb_clock_slot slot,
                             const char *name)
{
    recording->clocks[slot] = name;
}

void sb_recording_describe_clocks(const struct sb_recording *recording, char *text, size_t size)
{
    const char *const *clocks = recording->clocks;
    size_t length = (size_t)snprintf(text, size, "%s", clocks[SB_CLOCK_SLOT_PERF] ?: clocks[SB_CLOCK_SLOT_TIMER] ?: "");

    for (size_t slot = SB_CLOCK_SLOT_PERF_RING; slot < SB_CLOCK_SLOTS && length < size; slot++)
        if (clocks[slot])
            length += (size_t)snprintf(text + length, size - length, "%s%s", length ? " and " : "",
                                       clocks[slot]);
    if (length == 0)
        snprintf(text, size, "timer");
}
