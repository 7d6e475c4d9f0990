/* What agent_source.c, which sets a source up, shares with agent_serve.c, which runs it. */
#ifndef SB_RECORD_AGENT_SOURCE_STATE_H
#define SB_RECORD_AGENT_SOURCE_STATE_H

#include "record/agent/perf_clock.h"
#include "record/agent/source.h"
#include "record/ring_bell.h"

struct sb_agent_source {
    struct sb_source source;
    struct sb_recording *recording;
    struct sb_ring ring;
    int joined_id; /* of a ring that a process made as it gave up root; otherwise -1 */
    struct sb_ring_bell bell;
    struct sb_images images;
    struct sb_perf_clocks perf_clocks;
    bool asked_for_priority;
    bool may_use_perf;
    uint64_t start_ns, drain_interval_ns, next_sweep_ns;
    int failure; /* of the drain under way */
    struct sb_preload preload;
    char agent_path[PATH_MAX], ring_entry[64];
};

/* Sets the source's functions, but for `destroy`, and its first interval. */
void sb_agent_serve_init(struct sb_agent_source *agent);

/* Adds a source for the ring that a process has made. If that fails, its time is unsampled. */
void sb_agent_source_join(const struct sb_agent_source *parent, int id);

#endif
