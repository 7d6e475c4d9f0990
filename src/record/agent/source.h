/* The recorder's end of the agent: creates the ring, drains it, and serves the agent's requests. */
#ifndef SB_RECORD_AGENT_SOURCE_H
#define SB_RECORD_AGENT_SOURCE_H

#include "agent/protocol/environment.h"
#include "record/recording.h"

enum sb_clock_choice { SB_CLOCK_AUTO, SB_CLOCK_PERF, SB_CLOCK_TIMER };

struct sb_agent_source;

/* Adds the source to the recording, which owns it. */
int sb_agent_source_add(struct sb_recording *recording, enum sb_clock_choice clock,
                        struct sb_agent_source **out);

/* What a program's environment needs, to be sampled by this source. */
const struct sb_preload *sb_agent_source_preload(const struct sb_agent_source *agent);

#endif
