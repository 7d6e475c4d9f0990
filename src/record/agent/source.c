#include "record/agent/source.h"

#include "base/clock.h"
#include "base/companion.h"
#include "base/error.h"
#include "base/probe.h"
#include "capture/target.h"
#include "capture/vdso_clock.h"
#include "record/agent/source_state.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/uio.h>
#include <unistd.h>

enum { MAX_SOURCES = 1024 };

static void destroy(struct sb_source *source)
{
    struct sb_agent_source *agent = (struct sb_agent_source *)source;

    /* A daemon that is left behind stops copying its stack, and waits for no answer. */
    if (agent->ring.shared) {
        agent->ring.shared->paused = true;
        sb_agent_settings(&agent->ring)->recorder_is_slow = true;
    }
    sb_perf_clocks_deinit(&agent->perf_clocks);
    sb_ring_bell_deinit(&agent->bell);
    sb_images_deinit(&agent->images);
    sb_ring_deinit(&agent->ring);
    free(agent);
}

static int find_agent_file(char out[PATH_MAX])
{
    int result = sb_companion_path(SB_AGENT_FILE, out);

    /* LD_PRELOAD cannot spell such a path, so name a descriptor that stays open instead. */
    if (result == 0 && strpbrk(out, " :$")) {
        int descriptor = open(out, O_RDONLY | O_CLOEXEC);

        if (descriptor < 0)
            return sb_fail(errno, "cannot open %s: %s", out, strerror(errno));
        snprintf(out, PATH_MAX, "/proc/%d/fd/%d", getpid(), descriptor);
    }
    return result;
}

static int try_kernel_copy(void)
{
    char byte = 0, copy;
    const struct iovec to = { &copy, 1 }, from = { &byte, 1 };

    return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1 ? 0 : -errno;
}

static int create_ring(struct sb_agent_source *agent)
{
    int id, result = sb_ring_init_shared(&agent->ring, sb_ring_usual_size_bytes(), &id);

    if (result != 0)
        return sb_fail(-result, "cannot create System V shared memory for the samples: %s",
                       strerror(-result));
    struct sb_agent_settings *settings = sb_agent_settings(&agent->ring);

    agent->images.cookie = agent->start_ns * (uint64_t)getpid();
    settings->cookie = agent->images.cookie;
    settings->period_ns = agent->recording->period_ns;
    settings->tick_ns = sb_tick_ns();
    settings->perf_clock = agent->may_use_perf;
    settings->eager_modules = agent->recording->kind == SB_PROFILE_WALL;
    settings->kernel_copy_tested = sb_probe(try_kernel_copy) == 0;
    snprintf(agent->ring_entry, sizeof agent->ring_entry, SB_RING_VARIABLE "=%d:%" PRIu64, id,
             agent->images.cookie);
    return 0;
}

static int choose_clock(struct sb_agent_source *agent, enum sb_clock_choice clock)
{
    bool above_tick = agent->recording->period_ns < sb_tick_ns();

    if (clock == SB_CLOCK_TIMER || (clock == SB_CLOCK_AUTO && !above_tick))
        return 0;
    int result = sb_perf_clock_check();
    agent->may_use_perf = result == 0;
    return clock == SB_CLOCK_PERF ? result : 0;
}

/* Returns NULL if memory runs out. */
static struct sb_agent_source *create(struct sb_recording *recording, bool insists_on_perf)
{
    struct sb_agent_source *agent = calloc(1, sizeof *agent);

    if (!agent)
        return NULL;
    *agent = (struct sb_agent_source){
        .recording = recording,
        .joined_id = -1,
        .bell.descriptor = -1,
        .images.owner = &agent->source,
        .perf_clocks = { .period_ns = recording->period_ns, .insisted_on = insists_on_perf },
        .start_ns = sb_now_ns(),
        .preload = { agent->agent_path, agent->ring_entry },
    };
    sb_agent_serve_init(agent);
    agent->source.destroy = destroy;
    return agent;
}

/* Adds the source to its recording if `result` is 0, and otherwise destroys it. */
static int start(struct sb_agent_source *agent, int result)
{
    if (result == 0)
        result = sb_ring_bell_init(&agent->bell, &agent->ring);
    if (result != 0) {
        destroy(&agent->source);
        return result;
    }
    agent->source.descriptor = agent->bell.descriptor;
    return sb_recording_add_source(agent->recording, &agent->source);
}

void sb_agent_source_join(const struct sb_agent_source *parent, int id)
{
    struct sb_recording *recording = parent->recording;
    struct sb_agent_source *agent = NULL;
    struct sb_ring ring;
    int creator;

    if (recording->sources.count >= MAX_SOURCES || sb_ring_attach(&ring, id, &creator) != 0)
        return;
    /* The target must not be able to make us write to somebody else's memory. */
    if (sb_agent_settings(&ring)->cookie != parent->images.cookie ||
        !sb_process_is_descendant(recording, creator, NULL) ||
        !(agent = create(recording, parent->perf_clocks.insisted_on))) {
        sb_ring_deinit(&ring);
        return;
    }
    agent->ring = ring;
    agent->joined_id = id;
    agent->images.cookie = parent->images.cookie;
    agent->may_use_perf = parent->may_use_perf;
    agent->start_ns = parent->start_ns;
    agent->source.pause(&agent->source, recording);
    start(agent, 0);
}

int sb_agent_source_add(struct sb_recording *recording, enum sb_clock_choice clock,
                        struct sb_agent_source **out)
{
    struct sb_agent_source *agent = create(recording, clock == SB_CLOCK_PERF);

    if (!agent)
        return sb_fail_no_memory();
    sb_vdso_clock_init(getauxval(AT_SYSINFO_EHDR));
    int result = start(agent, find_agent_file(agent->agent_path) ?: choose_clock(agent, clock) ?: create_ring(agent));
    if (result == 0)
        *out = agent;
    return result;
}

const struct sb_preload *sb_agent_source_preload(const struct sb_agent_source *agent)
{
    return &agent->preload;
}
