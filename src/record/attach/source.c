#include "record/attach/source.h"

#include "base/clock.h"
#include "base/error.h"
#include "python/outside.h"
#include "record/attach/processes.h"
#include "record/attach/refusal.h"
#include "record/perf/ring.h"
#include "record/ptrace/cpu.h"
#include "record/ptrace/feed.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DRAIN_INTERVAL_NS (64 * SB_NS_PER_MS)
#define SWEEP_INTERVAL_NS (100 * SB_NS_PER_MS)

/* New threads of followed ones need no listing, so each round finds fewer. */
enum { MAX_LISTINGS = 8 };

/* A process moves to ptrace once the perf ring has missed this much, and one part in so many. */
#define LEAST_LOSS_NS (5 * SB_NS_PER_MS)
enum { LOSS_SHARE = 20 };

/* One cut stack in so many is not worth a word. */
enum { RARE_CUTS = 500 };

/* Serves one feed, from the first process that needs it. */
struct feed_source {
    struct sb_source source;
    struct sb_followed_set set;
    struct sb_attach_source *owner;
    uint64_t next_sweep_ns, drain_interval_ns;
    bool quiet;
    bool was_paused;
    bool follows_command; /* and so all that descends from it */
};

struct way {
    enum sb_clock_slot slot;
    int (*create)(uint64_t period_ns, struct sb_feed **out);
    int (*fail)(int error, int pid);
    struct feed_source *source;
    int refusal; /* of `create`, which is tried once */
};

struct sb_attach_source {
    struct sb_task task;
    struct sb_recorder *recorder;
    struct sb_attach_options options;
    struct way perf, ptrace, watcher;
    uint64_t refused_count;
    struct sb_kernel_frames *kernel;
};

static int adopt_by(struct way *way, struct sb_attach_source *self, int pid, bool has_idle_agent);

/* Each thread may have run for up to a period since its last sample. */
static bool loses_much(struct sb_recording *recording, const struct sb_followed *followed)
{
    struct sb_process *process = followed->process;

    sb_process_check_cover(recording, process);
    uint64_t missing_ns = sb_shortfall_ns(&process->shortfall);

    return missing_ns > LEAST_LOSS_NS &&
           missing_ns * LOSS_SHARE > missing_ns + followed->sampled_ns &&
           missing_ns >
               LEAST_LOSS_NS + 2 * recording->options.period_ns *
                                   (uint64_t)SB_MAX(sb_procfs_count_threads(process->pid), 1);
}

/* Ptrace sees the system time that a user's perf ring may not. */
static void hand_system_time_to_ptrace(struct feed_source *self)
{
    struct sb_recording *recording = self->set.recording;
    struct way *ptrace = &self->owner->ptrace;

    if (self->set.feed->gap != SB_GAP_SYSTEM_TIME || recording->paused ||
        !sb_attach_source_may_trace(self->owner))
        return;
    for (size_t i = 0; i < self->set.list.count; i++) {
        struct sb_followed *followed = &self->set.list.items[i];

        if (!followed->process || followed->has_agent || followed->stays ||
            followed->process->gap != SB_GAP_SYSTEM_TIME || !loses_much(recording, followed))
            continue;
        followed->stays = true;
        if (adopt_by(ptrace, self->owner, followed->pid, false) < 0 && !self->quiet)
            sb_recording_note(recording, "%s", sb_perf_ring_kernel_time_advice);
    }
}

static int serve(struct sb_task *task, struct sb_recording *recording, uint64_t now_ns)
{
    struct feed_source *self = (struct feed_source *)task;

    (void)recording;
    bool sweeps = now_ns >= self->next_sweep_ns;
    int result = sweeps ? sb_followed_sweep(&self->set) : sb_followed_drain(&self->set);

    if (sweeps)
        self->next_sweep_ns = now_ns + SWEEP_INTERVAL_NS;
    self->drain_interval_ns = SB_MIN(self->drain_interval_ns * 5 / 4, DRAIN_INTERVAL_NS);
    task->next_ns = now_ns + self->drain_interval_ns;
    hand_system_time_to_ptrace(self);
    return result;
}

static int catch_up(struct sb_source *source, struct sb_recording *recording)
{
    (void)recording;
    return sb_followed_drain(&((struct feed_source *)source)->set);
}

static int flush(struct sb_source *source, struct sb_recording *recording)
{
    struct feed_source *self = (struct feed_source *)source;
    int result = sb_followed_drain(&self->set);

    if (recording->ended && !self->quiet &&
        self->set.cut_count * RARE_CUTS > self->set.sample_count)
        sb_recording_note(recording,
                          "%" PRIu64 " of %" PRIu64
                          " stacks did not fit the perf ring's copy, and are under [truncated]; "
                          "--via ptrace copies them whole",
                          self->set.cut_count, self->set.sample_count);
    return result;
}

static void set_paused(struct sb_source *source, struct sb_recording *recording)
{
    struct sb_followed_set *set = &((struct feed_source *)source)->set;

    set->feed->pause(set->feed, recording->paused);
    set->has_missed_events = !recording->paused;
    ((struct feed_source *)source)->was_paused |= recording->paused;
    sb_followed_drain(set);
}

static void forget(struct sb_source *source, struct sb_recording *recording,
                   struct sb_process *process)
{
    struct sb_followed *followed =
        sb_followed_find(&((struct feed_source *)source)->set, process->pid);

    (void)recording;
    if (followed && followed->process == process)
        followed->process = NULL;
}

static void destroy_feed_source(struct sb_task *task)
{
    struct sb_followed_set *set = &((struct feed_source *)task)->set;

    set->feed->destroy(set->feed);
    free(set->list.items);
    free(task);
}

static int start_way(struct way *way, struct sb_attach_source *owner)
{
    struct sb_recording *recording = owner->recorder->recording;
    struct feed_source *self = calloc(1, sizeof *self);
    struct sb_feed *feed;
    int result = self ? way->create(recording->options.period_ns, &feed) : -ENOMEM;

    if (result < 0) {
        free(self);
        return result;
    }
    self->source = (struct sb_source){
        .task = { feed->descriptor, .serve = serve, .destroy = destroy_feed_source },
        .catch_up = catch_up,
        .flush = flush,
        .pause = set_paused,
        .forget = forget,
        .is_outside = true,
    };
    self->owner = owner;
    self->drain_interval_ns = feed->gap == SB_GAP_SYSTEM_TIME ? LEAST_LOSS_NS : DRAIN_INTERVAL_NS;
    self->quiet = owner->options.quiet;
    self->set.recording = recording;
    self->set.owner = &self->source;
    self->set.feed = feed;
    self->set.kernel = owner->kernel;
    feed->gives_kernel_callers = owner->kernel != NULL;
    self->set.yields_to_agent = owner->options.beside_agent;
    self->was_paused = recording->paused;
    feed->pause(feed, recording->paused);
    result = sb_recording_add_source(recording, &self->source);
    if (result < 0)
        return result;
    way->source = self;
    return feed->helper_pid ? sb_family_add_helper(&owner->recorder->family, feed->helper_pid) : 0;
}

/* Follows the listed threads that are not in `followed`, and adds them to it. */
static int follow_others(struct sb_feed *feed, int pid, const sb_id_list *listed,
                         sb_id_list *followed)
{
    size_t known_count = followed->count;

    if (known_count > 0)
        qsort(followed->items, known_count, sizeof *followed->items, sb_compare_ids);
    for (size_t i = 0; i < listed->count; i++) {
        if (known_count > 0 && bsearch(&listed->items[i], followed->items, known_count,
                                       sizeof *followed->items, sb_compare_ids))
            continue;
        int result = feed->follow(feed, pid, listed->items[i]);
        if (result == 0)
            result = SB_ARRAY_PUSH(followed, listed->items[i]);
        if (result < 0 && result != -ESRCH)
            return result;
    }
    return followed->count ? 0 : -ESRCH;
}

/* A thread that starts meanwhile is followed already if the feed tells of its birth, and following
 * it again would double its samples. */
static int follow_threads(struct sb_followed_set *set, int pid)
{
    sb_id_list listed = { 0 }, followed = { 0 };
    int result = sb_procfs_list_threads(pid, &listed);

    if (result == 0)
        result = follow_others(set->feed, pid, &listed, &followed);
    if (result == 0)
        result = sb_followed_adopt(set, pid);
    set->births = &followed;
    for (int round = 1; result == 0 && round < MAX_LISTINGS; round++) {
        sb_procfs_list_threads(pid, &listed);
        sb_followed_drain(set);
        size_t count = followed.count;
        result = follow_others(set->feed, pid, &listed, &followed);
        if (followed.count == count)
            break;
    }
    set->births = NULL;
    free(listed.items);
    free(followed.items);
    return result;
}

/* The perf ring never lets go, and children inherit it. While it is paused it does not tell of
 * their births, but following one again would still double its samples. */
static bool is_followed_already(const struct feed_source *source, int pid)
{
    struct sb_procfs_stat stat = { 0 };

    if (source->set.feed->drop)
        return false;
    if (source->was_paused)
        sb_procfs_read_stat(pid, 0, &stat);
    return sb_followed_find(&source->set, pid) ||
           (source->was_paused &&
            (source->follows_command || sb_followed_find(&source->set, stat.parent_pid)));
}

static int adopt_by(struct way *way, struct sb_attach_source *self, int pid, bool has_idle_agent)
{
    if (!way->source && way->refusal == 0)
        way->refusal = start_way(way, self);
    if (way->refusal < 0)
        return way->fail(-way->refusal, 0);

    struct sb_followed_set *set = &way->source->set;
    /* What it did under the agent must be read before it counts as ours. */
    sb_followed_drain(set);
    if (has_idle_agent)
        sb_followed_note_idle_agent(set, pid);
    int result = is_followed_already(way->source, pid) ? sb_followed_take(set, pid)
                                                       : follow_threads(set, pid);
    if (result < 0)
        return way->fail(-result, pid);
    sb_recording_name_clock(set->recording, way->slot, set->feed->description);
    way->source->follows_command |= pid == self->recorder->family.command_pid;
    if (set->feed->gap == SB_GAP_SYSTEM_TIME && !sb_attach_source_may_trace(self) &&
        !self->options.quiet)
        sb_recording_note(set->recording, "%s", sb_perf_ring_kernel_time_advice);
    return 0;
}

int sb_attach_check_ptrace_is_harmless(void)
{
    if (sb_ptrace_cpu_mends_calls)
        return 0;
    return sb_fail(ENOTSUP, "on this CPU ptrace can make a system call fail with EINTR or return "
                            "early; if the program copes with that, use --via ptrace");
}

bool sb_attach_source_may_trace(const struct sb_attach_source *source)
{
    return source->options.way == SB_ATTACH_PTRACE ||
           (source->options.way == SB_ATTACH_AUTO && sb_ptrace_cpu_mends_calls);
}

/* The perf ring copies only the stack, and Python's frames lie elsewhere. */
static bool adopt_python(struct sb_attach_source *self, int pid, bool has_idle_agent)
{
    if (!sb_process_runs_python(pid))
        return false;
    if (sb_attach_source_may_trace(self) &&
        !(self->perf.source && is_followed_already(self->perf.source, pid)) &&
        adopt_by(&self->ptrace, self, pid, has_idle_agent) == 0)
        return true;
    if (!self->options.quiet)
        sb_recording_note(self->recorder->recording,
                          "the perf ring cannot see Python's frames; --via ptrace can");
    return false;
}

static int adopt_either_way(struct sb_attach_source *self, int pid, bool has_idle_agent)
{
    enum sb_attach_way way = self->options.way;
    char perf_reason[400];

    if (way == SB_ATTACH_PTRACE)
        return adopt_by(&self->ptrace, self, pid, has_idle_agent);
    if (adopt_python(self, pid, has_idle_agent))
        return 0;
    int result = adopt_by(&self->perf, self, pid, has_idle_agent);
    if (result == 0 || result == -ESRCH || way == SB_ATTACH_PERF)
        return result;
    snprintf(perf_reason, sizeof perf_reason, "%s", sb_last_error());
    result = sb_attach_check_ptrace_is_harmless();
    if (result == 0)
        result = adopt_by(&self->ptrace, self, pid, has_idle_agent);
    if (result == 0 || strcmp(perf_reason, sb_last_error()) == 0)
        return result;
    return sb_fail(-result, "%s. The other way fails too: %s", perf_reason, sb_last_error());
}

/* Whether the program could have had the agent, but that was not safe. */
static bool agent_steps_aside(enum sb_obstacle obstacle)
{
    return obstacle == SB_OBSTACLE_EMULATOR || obstacle >= SB_OBSTACLE_OWN_SIGNAL_CALLS;
}

static int adopt(struct sb_attach_source *self, int pid, enum sb_obstacle obstacle)
{
    struct sb_recording *recording = self->recorder->recording;
    bool has_idle_agent = obstacle >= SB_OBSTACLE_OWN_SIGNAL_CALLS;

    /* The kernel takes perf events off a setuid program, and its rights off a traced one. */
    if (obstacle == SB_OBSTACLE_SETUID || obstacle == SB_OBSTACLE_32_BIT)
        return sb_fail(ENOTSUP, "%s", sb_gap_cause(SB_GAP_OBSTACLES + obstacle).cure);
    int result = adopt_either_way(self, pid, has_idle_agent);

    if (result != -ESRCH && agent_steps_aside(obstacle) && !self->options.quiet)
        sb_recording_note(recording, "the agent stepped aside because of %s, and %s",
                          sb_gap_cause(SB_GAP_OBSTACLES + obstacle).frame_name,
                          result < 0 ? "nothing took over"
                          : self->perf.source && sb_followed_find(&self->perf.source->set, pid)
                              ? "the perf ring took over"
                              : "ptrace took over");
    if (result == 0 || result == -ESRCH)
        return result;
    sb_recording_note(recording, "sampling running threads from outside is refused: %s",
                      sb_last_error());
    if (recording->options.kind == SB_PROFILE_WALL)
        return adopt_by(&self->watcher, self, pid, has_idle_agent);
    return result;
}

int sb_attach_source_take(struct sb_attach_source *source, int pid, enum sb_obstacle obstacle)
{
    struct sb_recording *recording = source->recorder->recording;
    struct sb_process *process = sb_process_find(recording, pid);
    bool is_new = !process, was_refused = process && !process->owner;
    int result = was_refused ? -EPERM : adopt(source, pid, obstacle);
    struct sb_procfs_stat stat = { 0 };

    /* A child that has ended already has missed nothing. */
    if (!source->options.beside_agent || result == -ESRCH)
        return source->options.beside_agent ? 0 : result;
    if (result < 0 && !was_refused) {
        source->refused_count++;
        sb_procfs_read_stat(pid, 0, &stat);
        if (sb_process_add(recording, pid, stat.name, NULL, &process) == 0)
            sb_process_read_command(recording, process);
    }
    if (!(process = sb_process_find(recording, pid)))
        return result;

    /* The obstacle explains its time so far, and all of it if no source has its running threads. */
    bool is_sampled = result == 0 && !(source->watcher.source &&
                                       process->owner == &source->watcher.source->source);
    enum sb_gap later_gap = is_sampled ? process->gap : SB_GAP_OBSTACLES + obstacle;

    process->gap = SB_GAP_OBSTACLES + obstacle;
    if (is_new && !recording->paused) {
        sb_process_check_cover(recording, process);
        sb_process_declare_shortfall(recording, process);
    }
    process->gap = later_gap;
    return result;
}

uint64_t sb_attach_source_count_refused(const struct sb_attach_source *source)
{
    return source->refused_count;
}

static void destroy_attach_source(struct sb_task *task)
{
    sb_kernel_frames_destroy(((struct sb_attach_source *)task)->kernel);
    free(task);
}

int sb_attach_source_add(struct sb_recorder *recorder, const struct sb_attach_options *options,
                         struct sb_attach_source **out)
{
    struct sb_attach_source *self = malloc(sizeof *self);

    if (!self)
        return sb_fail_no_memory();
    *self = (struct sb_attach_source){
        .task = { .descriptor = -1, .destroy = destroy_attach_source },
        .recorder = recorder,
        .options = *options,
        .perf = { SB_CLOCK_SLOT_PERF_RING, sb_perf_ring_create, .fail = sb_fail_perf_ring },
        .ptrace = { SB_CLOCK_SLOT_PTRACE, sb_ptrace_feed_create, .fail = sb_fail_ptrace },
        .watcher = { SB_CLOCK_SLOT_PTRACE, sb_ptrace_feed_create_watcher, .fail = sb_fail_reading },
    };
    *out = self;
    int result = sb_recording_add_task(recorder->recording, &self->task);

    if (result != 0 || !options->kernel)
        return result;
    result = sb_perf_ring_check_kernel();
    return result < 0 ? sb_fail_kernel_frames(-result)
                      : sb_kernel_frames_create(recorder->modules, &self->kernel);
}
