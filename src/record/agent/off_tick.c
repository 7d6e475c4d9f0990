#include "record/agent/off_tick.h"

#include "base/clock.h"
#include "base/error.h"
#include "record/ptrace/feed.h"

#include <stdlib.h>

#define DRAIN_INTERVAL_NS (64 * SB_NS_PER_MS)

struct sb_off_tick {
    struct sb_source source;
    struct sb_recorder *recorder;
    struct sb_feed *feed; /* NULL until it is needed */
    bool is_refused;
    sb_id_list pids;
    int failure;
};

static size_t index_of(const struct sb_off_tick *self, int pid)
{
    size_t index = 0;

    while (index < self->pids.count && self->pids.items[index] != (uint32_t)pid)
        index++;
    return index;
}

static void let_go(struct sb_off_tick *self, int pid)
{
    size_t index = index_of(self, pid);

    if (index == self->pids.count)
        return;
    self->pids.items[index] = self->pids.items[--self->pids.count];
    self->feed->drop(self->feed, pid);
}

static void visit(void *context, struct sb_feed_event *event)
{
    struct sb_off_tick *self = context;
    struct sb_recording *recording = self->recorder->recording;
    struct sb_process *process = sb_process_find(recording, event->pid);
    enum sb_walk_end end = SB_WALK_COMPLETE;

    if (event->kind == SB_FEED_EXEC)
        let_go(self, event->pid);
    if (event->kind != SB_FEED_SAMPLE || !process || index_of(self, event->pid) == self->pids.count)
        return;
    sb_recording_name_clock(recording, SB_CLOCK_SLOT_PTRACE, self->feed->description);
    self->failure = sb_recording_add_snapshot(
                        recording, &(struct sb_job){ SB_JOB_WALK, .process = process,
                                                     .snapshot = event->snapshot, .out_end = &end })
                        ?: self->failure;
    if (end == SB_WALK_STACK_CUT)
        self->feed->widen(self->feed, event);
}

static int catch_up(struct sb_source *source, struct sb_recording *recording)
{
    struct sb_off_tick *self = (struct sb_off_tick *)source;

    (void)recording;
    if (self->feed)
        self->feed->drain(self->feed, visit, self);
    return self->failure;
}

static int serve(struct sb_task *task, struct sb_recording *recording, uint64_t now_ns)
{
    task->next_ns = ((struct sb_off_tick *)task)->feed ? now_ns + DRAIN_INTERVAL_NS : SB_NEVER;
    return catch_up((struct sb_source *)task, recording);
}

static void set_paused(struct sb_source *source, struct sb_recording *recording)
{
    struct sb_feed *feed = ((struct sb_off_tick *)source)->feed;

    if (feed)
        feed->pause(feed, recording->paused);
}

static void forget(struct sb_source *source, struct sb_recording *recording,
                   struct sb_process *process)
{
    if (index_of((struct sb_off_tick *)source, process->pid) <
        ((struct sb_off_tick *)source)->pids.count)
        catch_up(source, recording);
    let_go((struct sb_off_tick *)source, process->pid);
}

static void destroy(struct sb_task *task)
{
    struct sb_off_tick *self = (struct sb_off_tick *)task;

    if (self->feed)
        self->feed->destroy(self->feed);
    free(self->pids.items);
    free(self);
}

static bool start_feed(struct sb_off_tick *self)
{
    if (self->feed || self->is_refused)
        return !self->is_refused;
    self->is_refused = sb_ptrace_feed_create_for_threads(
                           self->recorder->recording->options.period_ns, &self->feed) != 0 ||
                       sb_family_add_helper(&self->recorder->family, self->feed->helper_pid) != 0;
    if (self->feed) {
        self->source.task.descriptor = self->feed->descriptor;
        self->source.task.next_ns = 0;
    }
    return !self->is_refused;
}

bool sb_off_tick_take(void *off_tick, const struct sb_process *process, uint32_t tid)
{
    struct sb_off_tick *self = off_tick;

    /* Only the handler can read a running thread's labels. */
    if (process->labels_address || self->recorder->recording->ended || !start_feed(self) ||
        SB_ARRAY_RESERVE(&self->pids, 1) < 0 ||
        !sb_family_includes(&self->recorder->family, process->pid, NULL) ||
        self->feed->follow(self->feed, process->pid, tid) != 0)
        return false;
    if (index_of(self, process->pid) == self->pids.count)
        self->pids.items[self->pids.count++] = (uint32_t)process->pid;
    return true;
}

int sb_off_tick_add(struct sb_recorder *recorder, struct sb_off_tick **out)
{
    struct sb_off_tick *self = malloc(sizeof *self);

    if (!self)
        return sb_fail_no_memory();
    *self = (struct sb_off_tick){
        .source = { { -1, SB_NEVER, DRAIN_INTERVAL_NS, serve, destroy, false },
                    catch_up,
                    catch_up,
                    set_paused,
                    .forget = forget },
        .recorder = recorder,
    };
    *out = self;
    return sb_recording_add_source(recorder->recording, &self->source);
}
