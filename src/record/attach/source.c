#include "record/attach/source.h"

#include "base/clock.h"
#include "base/error.h"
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

/* One cut stack in so many is not worth a word. */
enum { RARE_CUTS = 500 };

/* Serves one feed, from the first process that needs it. */
struct feed_source {
    struct sb_source source;
    struct sb_followed_set set;
    uint64_t next_sweep_ns;
    bool quiet;
    char clock[96];
};

struct way {
    int (*create)(uint64_t period_ns, struct sb_feed **out);
    int (*fail)(int error, int pid);
    struct feed_source *source;
    int refusal; /* of `create`, which is tried once */
};

struct attach_source {
    struct sb_source source;
    struct sb_attach_options options;
    struct way perf, ptrace, watcher;
};

static int serve(struct sb_source *source, struct sb_recording *recording, uint64_t now_ns)
{
    struct feed_source *self = (struct feed_source *)source;

    (void)recording;
    source->next_ns = now_ns + DRAIN_INTERVAL_NS;
    if (now_ns < self->next_sweep_ns)
        return sb_followed_drain(&self->set);
    self->next_sweep_ns = now_ns + SWEEP_INTERVAL_NS;
    return sb_followed_sweep(&self->set);
}

static int catch_up(struct sb_source *source, struct sb_recording *recording)
{
    (void)recording;
    return sb_followed_drain(&((struct feed_source *)source)->set);
}

static int flush(struct sb_source *source, struct sb_recording *recording, uint64_t now_ns)
{
    struct feed_source *self = (struct feed_source *)source;
    const char *description = self->set.feed->description;
    int result = sb_followed_drain(&self->set);

    (void)now_ns;
    if (recording->ended && !self->quiet &&
        self->set.cut_count * RARE_CUTS > self->set.sample_count)
        sb_recording_note(recording,
                          "%" PRIu64 " of %" PRIu64
                          " stacks did not fit the perf ring's copy, and are under [truncated]; "
                          "--via ptrace copies them whole",
                          self->set.cut_count, self->set.sample_count);
    if (!recording->agent_is_used) {
        recording->clock = description;
    } else if (!strstr(recording->clock, description)) {
        char others[sizeof self->clock / 2];

        snprintf(others, sizeof others, "%s", recording->clock);
        snprintf(self->clock, sizeof self->clock, "%s and %s", others, description);
        recording->clock = self->clock;
    }
    return result;
}

static void set_paused(struct sb_source *source, struct sb_recording *recording)
{
    struct sb_followed_set *set = &((struct feed_source *)source)->set;

    set->feed->pause(set->feed, recording->paused);
    set->has_missed_events = !recording->paused;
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

static void destroy_feed_source(struct sb_source *source)
{
    struct sb_followed_set *set = &((struct feed_source *)source)->set;

    set->feed->destroy(set->feed);
    free(set->list.items);
    free(source);
}

static int start_way(struct way *way, struct sb_recording *recording,
                     const struct sb_attach_options *options)
{
    struct feed_source *self = calloc(1, sizeof *self);
    struct sb_feed *feed;
    int result = self ? way->create(recording->period_ns, &feed) : -ENOMEM;

    if (result < 0) {
        free(self);
        return result;
    }
    self->source = (struct sb_source){
        .descriptor = feed->descriptor,
        .serve = serve,
        .catch_up = catch_up,
        .flush = flush,
        .pause = set_paused,
        .forget = forget,
        .destroy = destroy_feed_source,
    };
    self->quiet = options->quiet;
    self->set.recording = recording;
    self->set.owner = &self->source;
    self->set.feed = feed;
    self->set.yields_to_agent = options->beside_agent;
    feed->pause(feed, recording->paused);
    result = sb_recording_add_source(recording, &self->source);
    if (result < 0)
        return result;
    way->source = self;
    return feed->helper_pid ? SB_ARRAY_PUSH(&recording->helpers, feed->helper_pid) : 0;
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
        result = sb_followed_take(set, pid);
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

static int adopt_by(struct way *way, struct sb_recording *recording,
                    const struct sb_attach_options *options, int pid)
{
    if (!way->source && way->refusal == 0)
        way->refusal = start_way(way, recording, options);
    if (way->refusal < 0)
        return way->fail(-way->refusal, 0);

    struct sb_followed_set *set = &way->source->set;
    /* What it did under the agent must be read before it counts as ours. */
    sb_followed_drain(set);
    bool is_still_followed = sb_followed_find(set, pid) && !set->feed->drop;
    int result = is_still_followed ? sb_followed_take(set, pid) : follow_threads(set, pid);
    if (result < 0)
        return way->fail(-result, pid);
    if (set->feed->misses_kernel_time && !options->quiet)
        sb_recording_note(recording, "%s", sb_perf_ring_kernel_time_advice);
    return 0;
}

int sb_attach_check_ptrace_is_harmless(void)
{
    if (sb_ptrace_cpu_mends_calls)
        return 0;
    return sb_fail(ENOTSUP, "on this CPU ptrace can make a system call fail with EINTR or return "
                            "early; if the program copes with that, use --via ptrace");
}

static int adopt_either_way(struct attach_source *self, struct sb_recording *recording, int pid)
{
    enum sb_attach_way way = self->options.way;
    char perf_reason[400];

    if (way == SB_ATTACH_PTRACE)
        return adopt_by(&self->ptrace, recording, &self->options, pid);
    int result = adopt_by(&self->perf, recording, &self->options, pid);
    if (result == 0 || result == -ESRCH || way == SB_ATTACH_PERF)
        return result;
    snprintf(perf_reason, sizeof perf_reason, "%s", sb_last_error());
    result = sb_attach_check_ptrace_is_harmless();
    if (result == 0)
        result = adopt_by(&self->ptrace, recording, &self->options, pid);
    if (result == 0 || strcmp(perf_reason, sb_last_error()) == 0)
        return result;
    return sb_fail(-result, "%s. The other way fails too: %s", perf_reason, sb_last_error());
}

static int adopt(struct sb_source *source, struct sb_recording *recording, int pid)
{
    struct attach_source *self = (struct attach_source *)source;
    int result = adopt_either_way(self, recording, pid);

    /* A child that has ended already has missed nothing. */
    if (result == 0 || result == -ESRCH)
        return self->options.beside_agent ? 0 : result;
    sb_recording_note(recording, "sampling running threads from outside is refused: %s",
                      sb_last_error());
    if (recording->kind == SB_PROFILE_WALL)
        return adopt_by(&self->watcher, recording, &self->options, pid);
    return result;
}

static void destroy_attach_source(struct sb_source *source)
{
    free(source);
}

int sb_attach_source_add(struct sb_recording *recording, const struct sb_attach_options *options)
{
    struct attach_source *self = malloc(sizeof *self);

    if (!self)
        return sb_fail_no_memory();
    *self = (struct attach_source){
        .source = { .descriptor = -1, .adopt = adopt, .destroy = destroy_attach_source },
        .options = *options,
        .perf = { .create = sb_perf_ring_create, .fail = sb_fail_perf_ring },
        .ptrace = { .create = sb_ptrace_feed_create, .fail = sb_fail_ptrace },
        .watcher = { .create = sb_ptrace_feed_create_watcher, .fail = sb_fail_reading },
    };
    return sb_recording_add_source(recording, &self->source);
}
