#include "record/agent/source.h"

#include "base/clock.h"
#include "base/companion.h"
#include "base/error.h"
#include "base/probe.h"
#include "capture/agent_link.h"
#include "capture/heap_link.h"
#include "capture/host.h"
#include "capture/lock_link.h"
#include "capture/safety.h"
#include "capture/signal_action.h"
#include "engine/ring_source.h"
#include "record/agent/off_tick.h"
#include "record/ring_bell.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/uio.h>
#include <unistd.h>

enum { MAX_SOURCES = 1024, CROWDED_THREADS = 64, CROWDED_NICENESS = -20 };

struct sb_agent_source {
    struct sb_ring_source reader;
    struct sb_recorder *recorder;
    struct sb_attach_source *outside;
    struct sb_ring ring;
    struct sb_ring_bell bell;
    int joined_id; /* of a ring that a process made for itself, or -1 */
    bool asked_for_priority;
    struct sb_preload preload;
    char agent_path[PATH_MAX], heap_path[PATH_MAX], locks_path[PATH_MAX], ring_entry[80];
};

static void destroy(struct sb_task *task)
{
    struct sb_agent_source *agent = (struct sb_agent_source *)task;

    sb_ring_source_deinit(&agent->reader);
    sb_ring_bell_deinit(&agent->bell);
    sb_ring_deinit(&agent->ring);
    free(agent);
}

static bool is_abandoned(const struct sb_agent_source *agent)
{
    struct shmid_ds segment;

    return agent->reader.images.list.count == 0 &&
           (shmctl(agent->joined_id, IPC_STAT, &segment) != 0 || segment.shm_nattch <= 1);
}

static int serve(struct sb_task *task, struct sb_recording *recording, uint64_t now_ns)
{
    struct sb_agent_source *agent = (struct sb_agent_source *)task;
    struct sb_source *source = &agent->reader.source;

    sb_ring_bell_silence(&agent->bell);
    /* Among thousands of busy threads our fair share is too little. Most users may not do this. */
    if (agent->ring.shared->most_threads > CROWDED_THREADS && !agent->asked_for_priority) {
        agent->asked_for_priority = true;
        setpriority(PRIO_PROCESS, 0, CROWDED_NICENESS);
    }
    if (agent->joined_id < 0)
        return sb_ring_source_serve(task, recording, now_ns);

    /* What a process left in its former ring comes first. */
    if (agent->reader.images.list.count == 0)
        sb_recording_catch_up(recording);
    int result = sb_ring_source_serve(task, recording, now_ns);
    task->slack_ns = agent->reader.drain_interval_ns / 2;
    if (is_abandoned(agent)) {
        source->flush(source, recording);
        task->is_spent = agent->reader.images.list.count == 0;
    }
    return result;
}

static void serve_request(struct sb_ring_source *reader, const struct sb_request_record *request,
                          const struct sb_image *image);

/* Takes over the ring, even if it fails. */
static int add_source(struct sb_recorder *recorder, struct sb_attach_source *outside,
                      struct sb_ring *ring, uint8_t perf_signals, struct sb_agent_source **out)
{
    struct sb_agent_source *agent = malloc(sizeof *agent);

    if (!agent) {
        sb_ring_deinit(ring);
        return sb_fail_no_memory();
    }
    *agent = (struct sb_agent_source){ .recorder = recorder,
                                       .outside = outside,
                                       .ring = *ring,
                                       .joined_id = -1,
                                       .preload = { .agent_path = agent->agent_path,
                                                    .ring_entry = agent->ring_entry } };
    sb_ring_source_init(&agent->reader, recorder->recording, &agent->ring,
                        recorder->recording->options.period_ns, SB_AGENT_SIGNAL, perf_signals);
    agent->reader.serve_request = serve_request;

    struct sb_task *task = &agent->reader.source.task;
    int result = sb_ring_bell_init(&agent->bell, &agent->ring);
    if (result != 0) {
        destroy(task);
        return result;
    }
    *task = (struct sb_task){ agent->bell.descriptor, .serve = serve, .destroy = destroy };
    *out = agent;
    return sb_recording_add_source(recorder->recording, &agent->reader.source);
}

static void join_ring(const struct sb_agent_source *parent, int id)
{
    struct sb_recorder *recorder = parent->recorder;
    struct sb_agent_source *agent;
    struct sb_ring ring;
    int creator;

    if (recorder->recording->sources.count >= MAX_SOURCES ||
        sb_ring_attach(&ring, id, &creator) != 0)
        return;
    /* The target must not be able to make us write to somebody else's memory. */
    if (sb_ring_settings(&ring)->cookie != parent->reader.images.cookie ||
        !sb_family_includes(&recorder->family, creator, NULL)) {
        sb_ring_deinit(&ring);
    } else if (add_source(recorder, parent->outside, &ring, parent->reader.perf_clocks.signals,
                          &agent) == 0) {
        agent->joined_id = id;
        agent->reader.perf_clocks.insisted_on = parent->reader.perf_clocks.insisted_on;
        agent->reader.tick_locks.outside = parent->reader.tick_locks.outside;
        agent->reader.start_ns = parent->reader.start_ns;
    }
}

static void serve_request(struct sb_ring_source *reader, const struct sb_request_record *request,
                          const struct sb_image *image)
{
    const struct sb_agent_source *agent = (struct sb_agent_source *)reader;
    int pid = request->subject == 0 && image ? image->process->pid : request->subject;

    if (request->request == SB_REQUEST_JOIN_RING)
        join_ring(agent, request->subject);
    /* The target must not be able to point us at somebody else's process. */
    else if (request->request == SB_REQUEST_HAND_OVER && agent->outside &&
             sb_family_includes(&agent->recorder->family, pid, NULL))
        sb_attach_source_take(agent->outside, pid, SB_MIN(request->obstacle, SB_OBSTACLE_UNKNOWN));
}

static int find_preload(const char *name, char out[PATH_MAX])
{
    int result = sb_companion_path(name, out);

    /* LD_PRELOAD cannot spell such a path, so name its folder by a descriptor that stays open. */
    if (result == 0 && strpbrk(out, " :$")) {
        *strrchr(out, '/') = '\0';
        int descriptor = open(out, O_PATH | O_CLOEXEC);

        if (descriptor < 0)
            return sb_fail(errno, "cannot open %s: %s", out, strerror(errno));
        snprintf(out, PATH_MAX, "/proc/%d/fd/%d/%s", getpid(), descriptor, name);
    }
    return result;
}

static int try_kernel_copy(void)
{
    char byte = 0, copy;
    const struct iovec to = { &copy, 1 }, from = { &byte, 1 };
    bool works = process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1 &&
                 process_vm_writev(getpid(), &from, 1, &to, 1, 0) == 1;

    return works ? 0 : -errno;
}

/* Returns the sb_perf_signal bits to use, or a failure. */
static int choose_perf_signals(enum sb_clock_choice clock, uint64_t period_ns)
{
    if (clock == SB_CLOCK_TIMER || clock == SB_CLOCK_NONE)
        return 0;
    int result = sb_perf_clocks_check(period_ns);
    return clock == SB_CLOCK_PERF ? result : SB_MAX(result, 0);
}

int sb_agent_source_add(struct sb_recorder *recorder, struct sb_attach_source *outside,
                        enum sb_clock_choice clock, struct sb_agent_source **out)
{
    const struct sb_recording_options *options = &recorder->recording->options;
    int perf_signals = choose_perf_signals(clock, options->period_ns), id;
    struct sb_ring ring;

    if (perf_signals < 0)
        return perf_signals;
    int result = sb_ring_init_shared(&ring, sb_ring_usual_size_bytes(), &id);
    if (result != 0)
        return sb_fail(-result, "cannot create System V shared memory for the samples: %s",
                       strerror(-result));

    struct sb_ring_settings *settings = sb_ring_settings(&ring);
    settings->cookie = sb_now_ns() * (uint64_t)getpid();
    settings->period_ns = options->period_ns;
    settings->tick_ns = sb_tick_ns();
    settings->perf_signals = (uint8_t)perf_signals;
    settings->eager_modules = options->kind == SB_PROFILE_WALL;
    settings->wants_arguments = recorder->recording->keeps_commands;
    settings->has_no_timers = clock == SB_CLOCK_NONE;
    settings->has_tracers = sb_is_traced();
    settings->filter_count = sb_count_filters(0);
    settings->kernel_copy =
        sb_probe(try_kernel_copy) == 0 ? SB_KERNEL_COPY_ALLOWED : SB_KERNEL_COPY_FORBIDDEN;
    result = add_source(recorder, outside, &ring, settings->perf_signals, out);
    if (result != 0)
        return result;
    (*out)->reader.perf_clocks.insisted_on = clock == SB_CLOCK_PERF;
    sb_filters_entry(settings->filter_count, (*out)->preload.filters_entry);
    if (clock == SB_CLOCK_AUTO && outside && sb_attach_source_may_trace(outside)) {
        struct sb_off_tick *off_tick;

        if ((result = sb_off_tick_add(recorder, &off_tick)) != 0)
            return result;
        (*out)->reader.tick_locks.outside = (struct sb_outside_clock){ sb_off_tick_take, off_tick };
    }
    snprintf((*out)->ring_entry, sizeof(*out)->ring_entry,
             SB_RING_VARIABLE "=" SB_PROTOCOL "/%d:%" PRIu64, id, settings->cookie);
    return find_preload(SB_AGENT_FILE, (*out)->agent_path);
}

int sb_agent_source_sample_heap(struct sb_agent_source *agent, uint64_t interval_bytes)
{
    struct sb_event_settings *settings = &sb_ring_settings(&agent->ring)->events[SB_FAMILY_HEAP];

    settings->interval = interval_bytes ?: SB_HEAP_DEFAULT_INTERVAL_BYTES;
    settings->is_default = interval_bytes == 0;
    agent->preload.leading_paths[SB_FAMILY_HEAP] = agent->heap_path;
    return find_preload(SB_HEAP_FILE, agent->heap_path);
}

int sb_agent_source_sample_locks(struct sb_agent_source *agent)
{
    sb_ring_settings(&agent->ring)->events[SB_FAMILY_LOCKS].interval = 1;
    agent->reader.locks.board = sb_ring_annex(&agent->ring);
    agent->preload.leading_paths[SB_FAMILY_LOCKS] = agent->locks_path;
    return find_preload(SB_LOCKS_FILE, agent->locks_path);
}

const struct sb_preload *sb_agent_source_preload(const struct sb_agent_source *agent)
{
    return &agent->preload;
}

bool sb_agent_source_is_used(const struct sb_agent_source *agent)
{
    return sb_ring_settings(&agent->ring)->image_count > 0;
}
